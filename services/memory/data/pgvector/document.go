package pgvector

import (
	"context"
	"fmt"
	"strings"

	"github.com/threadkeep/threadkeep/internal/lexicon"
	"github.com/threadkeep/threadkeep/services/memory/data/embedding"
	"github.com/threadkeep/threadkeep/services/memory/domain"
)

// document is an item made ready for storing.
type document struct {
	domain.Item

	source   string
	counts   map[uint64]int
	length   int
	digest   lexicon.Digest
	passages []passage
}

type passage struct {
	text  string
	terms []byte
	model string
}

// analyse does the slow work on what the changes add, before any lock is taken.
// It returns the documents of each source.
func (g *Gateway) analyse(ctx context.Context, generation domain.Generation, changes []domain.Change) (map[string][]document, error) {
	documents := make(map[string][]document, len(changes))
	var worded []*document
	for _, change := range changes {
		own := make([]document, len(change.Added))
		for i, item := range change.Added {
			own[i] = document{Item: item, source: change.Source.ID, digest: lexicon.DigestOf(item.Text)}
			if strings.TrimSpace(item.Text) != "" {
				own[i].counts, own[i].length = countTerms(strings.Join(append([]string{item.Text}, item.Entities...), "\n"))
				worded = append(worded, &own[i])
			}
		}
		documents[change.Source.ID] = own
	}
	if len(worded) == 0 {
		return documents, nil
	}
	embedder, err := g.embedders.For(ctx, generation.Model)
	if err != nil {
		return nil, fmt.Errorf("open the embedder: %w", err)
	}
	for _, doc := range worded {
		doc.passages = split(embedder, doc.Text)
	}
	return documents, nil
}

func split(embedder embedding.Embedder, text string) []passage {
	parts := embedder.Split(text)
	if len(parts) <= 1 {
		// A hit that is not truncated shows the text exactly, white space and all.
		return []passage{{text: text, terms: []byte{}, model: embedder.Model()}}
	}
	passages := make([]passage, len(parts))
	for i, part := range parts {
		counts, _ := countTerms(part.Text)
		passages[i] = passage{text: part.Text, terms: packTerms(counts), model: embedder.Model()}
	}
	return passages
}

func countTerms(text string) (counts map[uint64]int, length int) {
	terms := lexicon.Terms(text)
	counts = make(map[uint64]int, len(terms))
	for _, term := range terms {
		counts[hashOf(term)]++
	}
	return counts, len(terms)
}

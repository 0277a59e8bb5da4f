package pgvector

import (
	"context"
	"fmt"
	"strings"

	"github.com/threadkeep/threadkeep/pkg/embedding"
	"github.com/threadkeep/threadkeep/pkg/lexicon"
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
	text   string
	terms  []byte
	vector []float32
	model  string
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
	return documents, g.embed(ctx, generation, worded)
}

func (g *Gateway) embed(ctx context.Context, generation domain.Generation, documents []*document) error {
	embedder, err := g.embedders.For(ctx, generation.Model)
	if err != nil {
		return fmt.Errorf("open the embedder: %w", err)
	}
	var (
		texts    []string
		passages []*passage
	)
	for _, doc := range documents {
		doc.passages = split(embedder, doc.Text)
		for i := range doc.passages {
			texts = append(texts, doc.passages[i].text)
			passages = append(passages, &doc.passages[i])
		}
	}
	vectors, err := embedder.EmbedDocuments(ctx, texts)
	if err != nil {
		return fmt.Errorf("embed passages: %w", err)
	}
	if len(vectors) != len(texts) {
		return fmt.Errorf("the model gave %d vectors for %d passages", len(vectors), len(texts))
	}
	model := embedder.Model()
	for i, vector := range vectors {
		if err := checkDimensions(len(vector), len(vectors[0])); err != nil {
			return err
		}
		passages[i].vector, passages[i].model = vector, model
	}
	return g.fixDimensions(ctx, generation, len(vectors[0]))
}

func split(embedder embedding.Embedder, text string) []passage {
	parts := embedder.Split(text)
	if len(parts) <= 1 {
		// A hit that is not truncated shows the text exactly, white space and all.
		return []passage{{text: text, terms: []byte{}}}
	}
	passages := make([]passage, len(parts))
	for i, part := range parts {
		counts, _ := countTerms(part.Text)
		passages[i] = passage{text: part.Text, terms: packTerms(counts)}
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

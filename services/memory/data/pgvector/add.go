package pgvector

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/threadkeep/threadkeep/internal/lexicon"
	"github.com/threadkeep/threadkeep/services/memory/data/embedding"
	"github.com/threadkeep/threadkeep/services/memory/domain"
	"github.com/threadkeep/threadkeep/services/memory/domain/rank"
)

// queueAdditions numbers the documents and queues all that stores them.
func (w *writer) queueAdditions(batch *pgx.Batch, scope *scopeRow, documents []document) {
	if len(documents) == 0 {
		return
	}
	first := scope.nextOrdinal
	w.queueItems(batch, scope.id, first, documents)
	w.queuePassages(batch, scope.id, first, documents)
	forEachSpan(first, pageSize, documents, func(first int32, documents []document) {
		w.queuePage(batch, scope.id, first, documents)
	})
	forEachSpan(first, blockSize, documents, func(first int32, documents []document) {
		w.queuePostings(batch, scope.id, first, documents)
	})
	scope.nextOrdinal += int32(len(documents))
	for i := range documents {
		scope.tally(documents[i].Kind, len(documents[i].passages), 1)
	}
}

// forEachSpan cuts documents, numbered from first, at the edges of pages or blocks.
func forEachSpan(first, span int32, documents []document, visit func(first int32, documents []document)) {
	for len(documents) > 0 {
		n := min(int(span-first%span), len(documents))
		visit(first, documents[:n])
		first, documents = first+int32(n), documents[n:]
	}
}

func (w *writer) queueItems(batch *pgx.Batch, scope int64, first int32, documents []document) {
	const sql = `
		INSERT INTO item (tenant, scope, ordinal, source, id, kind, seq, external_id, role, name,
		                  importance, digest, passages, created_at, metadata)
		VALUES ($14, $1, unnest($2::integer[]), unnest($3::text[]), unnest($4::text[]), unnest($5::text[]), unnest($6::bigint[]),
		        unnest($7::text[]), unnest($8::text[]), unnest($9::text[]), unnest($10::float8[]), unnest($11::bytea[]),
		        unnest($12::integer[]), unnest($13::timestamptz[]), unnest($15::text[]))`
	var (
		ordinals, passages                                       []int32
		sources, ids, kinds, externalIDs, roles, names, metadata []string
		seqs                                                     []int64
		digests                                                  [][]byte
		importances                                              []float64
		times                                                    []time.Time
	)
	for i := range documents {
		doc := &documents[i]
		ordinals, passages = append(ordinals, first+int32(i)), append(passages, int32(len(doc.passages)))
		sources, ids, kinds = append(sources, doc.source), append(ids, doc.ID), append(kinds, string(doc.Kind))
		externalIDs, roles, names = append(externalIDs, doc.ExternalID), append(roles, doc.Role), append(names, doc.Name)
		metadata = append(metadata, string(doc.Metadata))
		seqs, digests = append(seqs, doc.Seq), append(digests, doc.digest)
		importances, times = append(importances, doc.Importance), append(times, doc.CreatedAt)
	}
	batch.Queue(sql, scope, ordinals, sources, ids, kinds, seqs, externalIDs, roles, names, importances, digests, passages, times, w.tenant, metadata)
}

func (w *writer) queuePassages(batch *pgx.Batch, scope int64, first int32, documents []document) {
	const sql = `
		INSERT INTO passage (tenant, scope, ordinal, part, model, terms, text, waiting_source)
		VALUES ($8, $1, unnest($2::integer[]), unnest($3::integer[]), unnest($4::text[]), unnest($5::bytea[]), unnest($6::text[]), unnest($7::text[]))`
	var (
		ordinals, parts        []int32
		models, texts, sources []string
		terms                  [][]byte
	)
	for i := range documents {
		for part, p := range documents[i].passages {
			ordinals, parts = append(ordinals, first+int32(i)), append(parts, int32(part))
			models, texts, terms = append(models, p.model), append(texts, p.text), append(terms, p.terms)
			sources = append(sources, documents[i].source)
		}
	}
	batch.Queue(sql, scope, ordinals, parts, models, terms, texts, sources, w.tenant)
}

// queuePage appends documents that lie in one page. A blank one gets no entry,
// so it is counted but is never a hit or a neighbour.
func (w *writer) queuePage(batch *pgx.Batch, scope int64, first int32, documents []document) {
	const sql = `
		INSERT INTO page (tenant, scope, number, entries, signs, dates)
		VALUES ($4, $1, $2, $3, '', $5)
		ON CONFLICT (tenant, scope, number) DO UPDATE
		SET entries = page.entries || excluded.entries, dates = page.dates || excluded.dates`
	entries, dates := []byte{}, []byte{}
	for i := range documents {
		doc, ordinal := &documents[i], first+int32(i)
		if len(doc.passages) == 0 {
			continue
		}
		for _, mention := range doc.mentions {
			dates = appendMention(dates, ordinal, mention)
		}
		entries = appendEntry(entries, ordinal, entry{
			source:    hashOf(doc.source),
			seq:       doc.Seq,
			createdAt: doc.CreatedAt.UnixMicro(),
			length:    int32(doc.length),
			role:      roleOf(doc.Role),
			event:     doc.Kind == domain.KindEvent,
			section:   doc.Kind == domain.KindDocument,
		})
	}
	if len(entries) > 0 {
		batch.Queue(sql, scope, first/pageSize, entries, w.tenant, dates)
	}
}

// queuePostings appends the postings of documents that lie in one block.
func (w *writer) queuePostings(batch *pgx.Batch, scope int64, first int32, documents []document) {
	const sql = `
		INSERT INTO posting (tenant, scope, block, term, entries)
		VALUES ($5, $1, $2, unnest($3::bigint[]), unnest($4::bytea[]))
		ON CONFLICT (tenant, scope, block, term) DO UPDATE
		SET entries = posting.entries || excluded.entries`
	byTerm := map[int64][]byte{}
	for i := range documents {
		for term, count := range documents[i].counts {
			byTerm[int64(term)] = appendPosting(byTerm[int64(term)], first+int32(i), count)
		}
	}
	terms := slices.Sorted(maps.Keys(byTerm))
	entries := make([][]byte, len(terms))
	for i, term := range terms {
		entries[i] = byTerm[term]
	}
	batch.Queue(sql, scope, first/blockSize, terms, entries, w.tenant)
}

// document is an item made ready for storing.
type document struct {
	domain.Item

	source   string
	counts   map[uint64]int
	length   int
	digest   lexicon.Digest
	mentions []rank.Mention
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
				for _, tag := range item.Tags {
					own[i].counts[termOf(tag)] = 1
				}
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
		doc.passages, doc.mentions = split(embedder, doc.Text), rank.MentionsOf(doc.Text, doc.CreatedAt)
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

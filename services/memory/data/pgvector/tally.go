package pgvector

import (
	"context"
	"fmt"
	"slices"

	"github.com/threadkeep/threadkeep/internal/postgres"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	"github.com/threadkeep/threadkeep/services/memory/domain"
)

// talliedItem is an item, and what the other tables hold of it.
type talliedItem struct {
	source string
	// A blank item has no passage, entry or posting.
	blank, hasEntry bool
	// missingTerms is the length in its entry, less the counts in its postings.
	missingTerms int32
	// A posting at maxCount may stand for any number of terms.
	saturated bool
}

func (i *talliedItem) whole() bool {
	return i.blank || i.hasEntry && (i.missingTerms <= 0 || i.saturated)
}

// Tally counts each source's items, leaving out those that have lost a row in any table.
func (g *Gateway) Tally(ctx context.Context, tenant access.Tenant, generation domain.Generation, sourceIDs []string) (map[string]int64, error) {
	items, err := g.itemsWithPassages(ctx, tenant, generation, sourceIDs)
	if err != nil {
		return nil, fmt.Errorf("tally items: %w", err)
	}
	blocks := map[location]bool{}
	for at := range items {
		blocks[location{at.scope, at.ordinal / blockSize * blockSize}] = true
	}
	batch := g.batch(tenant)
	for first := range blocks {
		queueBlockTally(batch, tenant, first, items)
	}
	if err := batch.Send(ctx); err != nil {
		return nil, fmt.Errorf("tally pages and postings: %w", err)
	}
	tally := make(map[string]int64, len(sourceIDs))
	for _, item := range items {
		if item.whole() {
			tally[item.source]++
		}
	}
	return tally, nil
}

// itemsWithPassages returns the items whose passages all have a vector, or are in line for one.
func (g *Gateway) itemsWithPassages(ctx context.Context, tenant access.Tenant, generation domain.Generation, sourceIDs []string) (map[location]*talliedItem, error) {
	const (
		backlogSQL = `SELECT source FROM embedding_backlog WHERE generation = $1 AND tenant = $3 AND source = ANY ($2)`
		itemsSQL   = `
			SELECT source.id, home.id, item.ordinal, item.passages = 0, stored.embedded < item.passages
			FROM source,
			     LATERAL (SELECT id FROM scope
			              WHERE generation = $1 AND tenant = $3 AND agent_key = source.agent_key AND user_key = source.user_key
			              OFFSET 0) AS home,
			     LATERAL (SELECT ordinal, passages FROM item
			              WHERE tenant = $3 AND item.source = source.id AND scope + 0 = home.id
			              OFFSET 0) AS item,
			     LATERAL (SELECT count(*) AS passages, count(embedding) AS embedded FROM passage
			              WHERE tenant = $3 AND scope = home.id AND ordinal = item.ordinal) AS stored
			WHERE source.generation = $1 AND source.tenant = $3 AND source.id = ANY ($2) AND stored.passages = item.passages`
	)
	var (
		source         string
		at             location
		blank, waiting bool
	)
	inLine, items := map[string]bool{}, map[location]*talliedItem{}
	batch := g.batch(tenant)
	// Read first, because a source leaves the backlog only once it has its vectors.
	batch.Queue(backlogSQL, generation.ID, sourceIDs, tenant).Query(postgres.ForEach(func() { inLine[source] = true }, &source))
	batch.Queue(itemsSQL, generation.ID, sourceIDs, tenant).Query(postgres.ForEach(func() {
		if !waiting || inLine[source] {
			items[at] = &talliedItem{source: source, blank: blank}
		}
	}, &source, &at.scope, &at.ordinal, &blank, &waiting))
	return items, batch.Send(ctx)
}

// queueBlockTally notes the entries and postings of the items in the block that starts at first.
func queueBlockTally(batch *postgres.Batch, tenant access.Tenant, first location, items map[location]*talliedItem) {
	const (
		pagesSQL    = `SELECT number, entries FROM page WHERE tenant = $1 AND scope = $2 AND number >= $3 AND number < $4`
		postingsSQL = `SELECT entries FROM posting WHERE tenant = $1 AND scope = $2 AND block = $3`
	)
	var (
		number int32
		packed []byte
		e      entry
	)
	batch.Queue(pagesSQL, tenant, first.scope, first.ordinal/pageSize, (first.ordinal+blockSize)/pageSize).Query(postgres.ForEach(func() {
		for record := range slices.Chunk(packed, entrySize) {
			if item := items[location{first.scope, number*pageSize + offsetOf(record, pageSize)}]; item != nil {
				e.read((*[entrySize]byte)(record))
				item.hasEntry, item.missingTerms = true, e.length
			}
		}
	}, &number, &packed))
	batch.Queue(postingsSQL, tenant, first.scope, first.ordinal/blockSize).Query(postgres.ForEach(func() {
		for record := range slices.Chunk(packed, postingSize) {
			if item := items[location{first.scope, first.ordinal + offsetOf(record, blockSize)}]; item != nil {
				item.missingTerms -= countOf(record)
				item.saturated = item.saturated || countOf(record) == maxCount
			}
		}
	}, &packed))
}

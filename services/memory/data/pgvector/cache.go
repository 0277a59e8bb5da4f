package pgvector

import (
	"container/list"
	"slices"
	"sync"

	"github.com/threadkeep/threadkeep/internal/postgres"
)

// cacheSize holds the pages of about a million passages of 384 dimensions.
const cacheSize = 96 << 20

// page is a row of the table page.
type page struct {
	number                int32
	entries, signs, dates []byte
}

// snapshot is a scope's pages, at least as new as the counters beside them. It
// is never changed once it is cached.
type snapshot struct {
	// Below the ordinal complete, the pages hold every entry and every vector's signs.
	complete, removed int32
	pages             []page
}

// removed only ever rises, and while it stands still a scope has only been appended to.
func (s scopeRow) removed() int32 { return s.nextOrdinal - int32(s.messages+s.facts) }

// update returns the pages of the snapshot that only a delete can have changed, now that its scope is
// as given, and the first page that must be read again, if any. The snapshot may be nil.
func (s *snapshot) update(scope scopeRow) (kept *snapshot, from int32, stale bool) {
	kept = &snapshot{complete: scope.embedded, removed: scope.removed()}
	switch {
	case s == nil:
		return kept, 0, true
	case s.complete >= scope.nextOrdinal && s.removed == kept.removed:
		return s, 0, false
	}
	from = s.complete / pageSize
	kept.pages = slices.DeleteFunc(slices.Clone(s.pages), func(p page) bool { return p.number >= from })
	return kept, from, true
}

func (s *snapshot) size() int {
	// The constants allow for the structures around the bytes.
	size := 256
	for _, p := range s.pages {
		size += 96 + cap(p.entries) + cap(p.signs) + cap(p.dates)
	}
	return size
}

// cacheKey has the generation because scope ids start again in a rebuilt database.
type cacheKey struct {
	generation string
	scope      int64
}

type cached struct {
	key      cacheKey
	snapshot *snapshot
	size     int
}

// pageCache keeps the snapshots of the scopes searched last, so that a large
// scope does not cross the network for every search. It needs no invalidation:
// each search checks a snapshot against its scope's row, which it could only
// have read as that scope's tenant.
type pageCache struct {
	capacity int

	mu      sync.Mutex
	used    int
	byKey   map[cacheKey]*list.Element
	recency list.List
}

func newPageCache(capacity int) *pageCache {
	return &pageCache{capacity: capacity, byKey: map[cacheKey]*list.Element{}}
}

func (c *pageCache) get(key cacheKey) *snapshot {
	c.mu.Lock()
	defer c.mu.Unlock()
	element, ok := c.byKey[key]
	if !ok {
		return nil
	}
	c.recency.MoveToFront(element)
	return element.Value.(cached).snapshot
}

func (c *pageCache) put(key cacheKey, s *snapshot) {
	size := s.size()
	c.mu.Lock()
	defer c.mu.Unlock()
	if element, ok := c.byKey[key]; ok {
		c.evict(element)
	}
	if size > c.capacity {
		return
	}
	c.byKey[key] = c.recency.PushFront(cached{key, s, size})
	for c.used += size; c.used > c.capacity; {
		c.evict(c.recency.Back())
	}
}

func (c *pageCache) evict(element *list.Element) {
	evicted := c.recency.Remove(element).(cached)
	delete(c.byKey, evicted.key)
	c.used -= evicted.size
}

// queuePages returns a snapshot for each scope, and the indexes of those that the batch will complete.
func (s *search) queuePages(batch *postgres.Batch) (snapshots []*snapshot, renewed []int) {
	const sql = `
		SELECT wanted.n - 1, found.number, found.entries, found.signs, found.dates
		FROM unnest($1::bigint[], $2::integer[]) WITH ORDINALITY AS wanted (scope, first, n),
		     LATERAL (SELECT number, entries, signs, dates
		              FROM page
		              WHERE tenant = $3 AND scope = wanted.scope AND number >= wanted.first
		              ORDER BY number) AS found`
	var (
		scopes []int64
		firsts []int32
	)
	for i, scope := range s.scopes {
		before := s.cache.get(cacheKey{s.generation, scope.id})
		kept, from, stale := before.update(scope)
		if snapshots = append(snapshots, kept); stale {
			renewed, scopes, firsts = append(renewed, i), append(scopes, scope.id), append(firsts, from)
		}
		if len(kept.pages) > 0 && before.removed != kept.removed {
			s.queueRemovals(batch, scope.id, kept)
		}
	}
	if len(renewed) > 0 {
		var (
			n   int
			row page
		)
		batch.Queue(sql, scopes, firsts, s.tenant).Query(postgres.ForEach(func() {
			snapshot := snapshots[renewed[n]]
			snapshot.pages = append(snapshot.pages, row)
		}, &n, &row.number, &row.entries, &row.signs, &row.dates))
	}
	return snapshots, renewed
}

// queueRemovals brings the kept pages up to date after a delete. Nothing is ever added to those,
// so a page has changed just if it is shorter, and only then is it read again.
func (s *search) queueRemovals(batch *postgres.Batch, scope int64, kept *snapshot) {
	const sql = `
		SELECT number, CASE WHEN changed THEN entries END, CASE WHEN changed THEN signs END, CASE WHEN changed THEN dates END
		FROM (SELECT number, entries, signs, dates, octet_length(entries) <> ($3::integer[])[number + 1] AS changed
		      FROM page
		      WHERE tenant = $1 AND scope = $2 AND number < cardinality($3::integer[])) AS known
		ORDER BY number`
	old := kept.pages
	lengths := make([]int32, old[len(old)-1].number+1)
	for _, p := range old {
		lengths[p.number] = int32(len(p.entries))
	}
	kept.pages = make([]page, 0, len(old)+1)
	var row page
	batch.Queue(sql, s.tenant, scope, lengths).Query(postgres.ForEach(func() {
		if row.entries == nil {
			old = old[slices.IndexFunc(old, func(p page) bool { return p.number == row.number }):]
			row = old[0]
		}
		kept.pages = append(kept.pages, row)
	}, &row.number, &row.entries, &row.signs, &row.dates))
}

package pgvector

import (
	"container/list"
	"slices"
	"sync"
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

// update returns what remains true of the snapshot now that its scope is as given,
// and the first page that must be read again, if any. The snapshot may be nil.
func (s *snapshot) update(scope scopeRow) (kept *snapshot, from int32, stale bool) {
	kept = &snapshot{complete: scope.embedded, removed: scope.removed()}
	switch {
	case s == nil || s.removed != kept.removed:
		return kept, 0, true
	case s.complete >= scope.nextOrdinal:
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

package pgvector

import (
	"cmp"
	"math/bits"
	"slices"

	"github.com/threadkeep/threadkeep/services/memory/domain/rank"
)

// roster lists the items that one search sees, and maps between their indexes
// in that list and their places in the tables.
type roster struct {
	entries []rank.Entry
	pages   []rosterPage
	// byKey points into pages.
	byKey map[pageKey]int32
}

type pageKey struct {
	scope  int64
	number int32
}

// rosterPage is a run of entries, from first on, that come from one page.
type rosterPage struct {
	pageKey

	first int32
	// present has a bit for each offset that has an entry.
	present uint64
	signs   []byte
}

func newRoster(items int) *roster {
	pages := items/pageSize + 1
	return &roster{
		// A cached page may be a little ahead of the count.
		entries: make([]rank.Entry, 0, items+pageSize),
		pages:   make([]rosterPage, 0, pages),
		byKey:   make(map[pageKey]int32, pages),
	}
}

func (r *roster) addPage(scope int64, stored page, sieve *sieve) {
	key := pageKey{scope, stored.number}
	page := rosterPage{pageKey: key, first: int32(len(r.entries)), signs: stored.signs}
	for e, packed := new(entry), stored.entries; len(packed) >= entrySize; packed = packed[entrySize:] {
		offset := offsetOf(packed, pageSize)
		e.read((*[entrySize]byte)(packed))
		if !sieve.sees(place{key.scope, key.number*pageSize + offset}, e) {
			continue
		}
		page.present |= 1 << offset
		r.entries = append(r.entries, rank.Entry{
			Chat: e.source, CreatedAt: e.createdAt, Length: e.length, Role: e.role, Admitted: sieve.admits(e),
		})
	}
	if page.present != 0 {
		r.byKey[key] = int32(len(r.pages))
		r.pages = append(r.pages, page)
	}
}

// index fails for an item that is hidden, or was written after the page was read.
func (p *rosterPage) index(offset int32) (int32, bool) {
	bit := uint64(1) << (offset & (pageSize - 1))
	return p.first + int32(bits.OnesCount64(p.present&(bit-1))), p.present&bit != 0
}

// absent stands for a page with no entry on the roster.
var absent rosterPage

func (r *roster) page(scope int64, ordinal int32) *rosterPage {
	if i, ok := r.byKey[pageKey{scope, ordinal / pageSize}]; ok {
		return &r.pages[i]
	}
	return &absent
}

func (r *roster) index(at place) (int32, bool) {
	return r.page(at.scope, at.ordinal).index(at.ordinal % pageSize)
}

// postings decodes, for each term, the postings of the items on the roster.
func (r *roster) postings(terms int, rows []postingRow) [][]rank.Posting {
	sizes, postings := make([]int, terms), make([][]rank.Posting, terms)
	for _, row := range rows {
		sizes[row.term] += len(row.entries) / postingSize
	}
	for _, row := range rows {
		list := postings[row.term]
		if list == nil {
			list = make([]rank.Posting, 0, sizes[row.term])
		}
		page, number := &absent, int32(-1)
		for packed := row.entries; len(packed) >= postingSize; packed = packed[postingSize:] {
			ordinal := row.block*blockSize + offsetOf(packed, blockSize)
			if ordinal/pageSize != number {
				page, number = r.page(row.scope, ordinal), ordinal/pageSize
			}
			if index, ok := page.index(ordinal % pageSize); ok {
				list = append(list, rank.Posting{Entry: index, Count: countOf(packed)})
			}
		}
		postings[row.term] = list
	}
	return postings
}

// places returns where the entries at the indexes are stored, as two columns.
func (r *roster) places(indexes []int) (scopes []int64, ordinals []int32) {
	scopes, ordinals = make([]int64, len(indexes)), make([]int32, len(indexes))
	for i, index := range indexes {
		at, exact := slices.BinarySearchFunc(r.pages, int32(index), func(p rosterPage, index int32) int {
			return cmp.Compare(p.first, index)
		})
		if !exact {
			at--
		}
		page := r.pages[at]
		remaining := page.present
		for range int32(index) - page.first {
			remaining &= remaining - 1
		}
		scopes[i], ordinals[i] = page.scope, page.number*pageSize+int32(bits.TrailingZeros64(remaining))
	}
	return scopes, ordinals
}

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
	byKey   map[pageKey]rosterPage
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
}

func newRoster(items int) *roster {
	return &roster{entries: make([]rank.Entry, 0, items), byKey: make(map[pageKey]rosterPage, items/pageSize+1)}
}

func (r *roster) addPage(key pageKey, packed []byte, sieve *sieve) {
	page := rosterPage{pageKey: key, first: int32(len(r.entries))}
	for e := new(entry); len(packed) >= entrySize; packed = packed[entrySize:] {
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
		r.pages = append(r.pages, page)
		r.byKey[key] = page
	}
}

// index fails for an item that is hidden, or was written after the page was read.
func (p rosterPage) index(offset int32) (int32, bool) {
	bit := uint64(1) << offset
	return p.first + int32(bits.OnesCount64(p.present&(bit-1))), p.present&bit != 0
}

func (r *roster) index(at place) (int32, bool) {
	return r.byKey[pageKey{at.scope, at.ordinal / pageSize}].index(at.ordinal % pageSize)
}

// appendPostings decodes a block's postings for the items on the roster.
func (r *roster) appendPostings(postings []rank.Posting, scope int64, block int32, packed []byte) []rank.Posting {
	var page rosterPage
	for number := int32(-1); len(packed) >= postingSize; packed = packed[postingSize:] {
		ordinal := block*blockSize + offsetOf(packed, blockSize)
		if ordinal/pageSize != number {
			number = ordinal / pageSize
			page = r.byKey[pageKey{scope, number}]
		}
		if index, ok := page.index(ordinal % pageSize); ok {
			postings = append(postings, rank.Posting{Entry: index, Count: countOf(packed)})
		}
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

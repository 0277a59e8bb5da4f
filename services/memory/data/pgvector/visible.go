package pgvector

import (
	"cmp"
	"math"
	"math/bits"
	"slices"
	"time"

	"github.com/threadkeep/threadkeep/internal/scratch"
	"github.com/threadkeep/threadkeep/services/memory/domain"
	"github.com/threadkeep/threadkeep/services/memory/domain/rank"
)

// visibleItems lists the items that one search sees, and maps between their indexes
// in that list and their locations in the tables.
type visibleItems struct {
	entries []rank.Entry
	pages   []visiblePage
	// byKey points into pages.
	byKey map[pageKey]int32
	// decoded holds the lists that postings has returned.
	decoded [][]rank.Posting
}

var (
	entryPool   scratch.Pool[rank.Entry]
	postingPool scratch.Pool[rank.Posting]
)

// release gives the list's memory to later searches.
func (v *visibleItems) release() {
	entryPool.Put(v.entries)
	for _, list := range v.decoded {
		postingPool.Put(list)
	}
}

type pageKey struct {
	scope  int64
	number int32
}

// visiblePage is a run of entries, from first on, that come from one page.
type visiblePage struct {
	pageKey

	first int32
	// present has a bit for each offset that has an entry.
	present      uint64
	signs, dates []byte
}

func newVisibleItems(items int) *visibleItems {
	pages := items/pageSize + 1
	return &visibleItems{
		// A cached page may be a little ahead of the count.
		entries: entryPool.Empty(items + pageSize),
		pages:   make([]visiblePage, 0, pages),
		byKey:   make(map[pageKey]int32, pages),
	}
}

func (v *visibleItems) addPage(scope int64, stored page, filter *itemFilter) {
	key := pageKey{scope, stored.number}
	page := visiblePage{pageKey: key, first: int32(len(v.entries)), signs: stored.signs, dates: stored.dates}
	entries, hidden := v.entries, filter.hidden[key]
	for e, packed := new(entry), stored.entries; len(packed) >= entrySize; packed = packed[entrySize:] {
		offset := offsetOf(packed, pageSize)
		e.read((*[entrySize]byte)(packed))
		if e.source != filter.source {
			filter.enter(e.source)
		}
		if hidden&(1<<offset) != 0 || !filter.sees(e) {
			continue
		}
		page.present |= 1 << offset
		entries = append(entries, rank.Entry{})
		added := &entries[len(entries)-1]
		added.Chat, added.CreatedAt, added.Length, added.Seq = e.source, e.createdAt, e.length, uint32(e.seq)
		added.Role, added.Admitted = e.role, filter.admitsAll || filter.admits(e)
	}
	v.entries = entries
	if page.present != 0 {
		v.byKey[key] = int32(len(v.pages))
		v.pages = append(v.pages, page)
	}
}

// index fails for an item that is hidden, or was written after the page was read.
func (p *visiblePage) index(offset int32) (int32, bool) {
	bit := uint64(1) << (offset & (pageSize - 1))
	return p.first + int32(bits.OnesCount64(p.present&(bit-1))), p.present&bit != 0
}

// absent stands for a page with no entry on the visible list.
var absent visiblePage

func (v *visibleItems) page(scope int64, ordinal int32) *visiblePage {
	if i, ok := v.byKey[pageKey{scope, ordinal / pageSize}]; ok {
		return &v.pages[i]
	}
	return &absent
}

func (v *visibleItems) index(at location) (int32, bool) {
	return v.page(at.scope, at.ordinal).index(at.ordinal % pageSize)
}

// postings decodes, for each term, the postings of the items on the visible list.
func (v *visibleItems) postings(terms int, rows []postingRow) [][]rank.Posting {
	sizes, postings := make([]int, terms), make([][]rank.Posting, terms)
	for _, row := range rows {
		sizes[row.term] += len(row.entries) / postingSize
	}
	for _, row := range rows {
		list := postings[row.term]
		if list == nil {
			list = postingPool.Empty(sizes[row.term])
		}
		page, number := &absent, int32(-1)
		for packed := row.entries; len(packed) >= postingSize; packed = packed[postingSize:] {
			ordinal := row.block*blockSize + offsetOf(packed, blockSize)
			if ordinal/pageSize != number {
				page, number = v.page(row.scope, ordinal), ordinal/pageSize
			}
			if index, ok := page.index(ordinal % pageSize); ok {
				list = append(list, rank.Posting{Entry: index, Count: countOf(packed)})
			}
		}
		postings[row.term] = list
	}
	v.decoded = append(v.decoded, postings...)
	return postings
}

// mentions decodes the days that the items on the visible list speak of.
func (v *visibleItems) mentions() (mentions []rank.Mention) {
	for i := range v.pages {
		for record := range slices.Chunk(v.pages[i].dates, mentionSize) {
			if index, ok := v.pages[i].index(offsetOf(record, pageSize)); ok {
				mentions = append(mentions, readMention(record, index))
			}
		}
	}
	return mentions
}

// locations returns where the entries at the indexes are stored, as two columns.
func (v *visibleItems) locations(indexes []int) (scopes []int64, ordinals []int32) {
	scopes, ordinals = make([]int64, len(indexes)), make([]int32, len(indexes))
	for i, index := range indexes {
		at, exact := slices.BinarySearchFunc(v.pages, int32(index), func(p visiblePage, index int32) int {
			return cmp.Compare(p.first, index)
		})
		if !exact {
			at--
		}
		page := v.pages[at]
		remaining := page.present
		for range int32(index) - page.first {
			remaining &= remaining - 1
		}
		scopes[i], ordinals[i] = page.scope, page.number*pageSize+int32(bits.TrailingZeros64(remaining))
	}
	return scopes, ordinals
}

// location is where an item is stored.
type location struct {
	scope   int64
	ordinal int32
}

// itemFilter applies a query's Filter and Hidden to packed entries.
type itemFilter struct {
	// hiddenFrom gives, for a source, the first seq that the search does not see.
	hiddenFrom map[uint64]int64
	// hidden has a bit for each offset of a page that it does not see.
	hidden map[pageKey]uint64
	// source is that of the last entry, and unseenFrom its value in hiddenFrom. Entries come in runs of one source.
	source     uint64
	unseenFrom int64

	roles            [rank.Tool + 1]bool
	messages, events bool
	facts, sections  bool
	oneChat          bool
	chat             uint64
	after, before    int64
	// admitsAll is true of the usual search, which then need not ask admits.
	admitsAll bool
}

func newItemFilter(query domain.Query) *itemFilter {
	filter := query.Filter
	f := &itemFilter{
		hiddenFrom: map[uint64]int64{},
		hidden:     map[pageKey]uint64{},
		messages:   filter.AdmitsKind(domain.KindMessage),
		events:     filter.AdmitsKind(domain.KindEvent),
		facts:      filter.AdmitsKind(domain.KindFact),
		sections:   filter.AdmitsKind(domain.KindDocument),
		oneChat:    filter.ChatID != "",
		chat:       hashOf(filter.ChatID),
		after:      ceilMicro(filter.After, math.MinInt64),
		before:     ceilMicro(filter.Before, math.MaxInt64),
	}
	for role := range rank.Tool + 1 {
		f.roles[role] = filter.Role == "" || roleOf(filter.Role) == role
	}
	f.roles[rank.Fact] = f.roles[rank.Fact] && filter.ChatID == ""
	if filter.Exclude.ChatID != "" {
		f.hiddenFrom[hashOf(filter.Exclude.ChatID)] = filter.Exclude.FromSeq
	}
	for _, id := range query.Hidden.Sources {
		f.hiddenFrom[hashOf(id)] = 0
	}
	f.admitsAll = f.messages && f.facts && f.sections && filter.Role == "" && !f.oneChat && filter.After.IsZero() && filter.Before.IsZero()
	f.enter(0)
	return f
}

// enter prepares sees for the entries of a source.
func (f *itemFilter) enter(source uint64) {
	f.source, f.unseenFrom = source, math.MaxInt64
	if from, ok := f.hiddenFrom[source]; ok {
		f.unseenFrom = from
	}
}

// ceilMicro rounds a bound up, which keeps its meaning for times stored in microseconds.
func ceilMicro(bound time.Time, unset int64) int64 {
	if bound.IsZero() {
		return unset
	}
	return bound.Add(time.Microsecond - 1).UnixMicro()
}

// sees is false for what is deleted, already in the caller's prompt, or an event that was not asked for. Such an
// item lends nothing to its neighbours either, or the question being asked
// would lift the messages just before it.
func (f *itemFilter) sees(e *entry) bool {
	return e.seq < f.unseenFrom && (!e.event || f.events)
}

// admits says whether an item that the search sees may be a hit.
func (f *itemFilter) admits(e *entry) bool {
	return f.roles[e.role] && f.admitsKind(e) &&
		(!f.oneChat || e.source == f.chat) && f.after <= e.createdAt && e.createdAt < f.before
}

func (f *itemFilter) admitsKind(e *entry) bool {
	switch {
	case e.section:
		return f.sections
	case e.role == rank.Fact:
		return f.facts
	default:
		return f.messages || e.event
	}
}

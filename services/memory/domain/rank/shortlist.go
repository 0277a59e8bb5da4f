package rank

import (
	"math"
	"slices"
)

// Shortlist returns, in ascending order, the entries that are worth loading to find so many hits.
func (f *FirstPass) Shortlist(hits int) []int {
	f.summarise()
	var (
		own     = scorePool.Get(len(f.entries))
		bestOwn float32
		// Copies score the same, so these lists reach past any number of them.
		byWords, byMeaning, statements = newLeaders(signalDepth, true), newLeaders(signalDepth, true), newLeaders(statementDepth, true)
	)
	defer scorePool.Put(own)
	bestInChat := make([]float32, len(f.chats))
	perKeyword := (keywordWeight + coverageWeight) * f.corpus.keywordScale
	for i := range slices.Backward(own) {
		entry := &f.entries[i]
		own[i] = float32(perKeyword*float64(f.keyword[i]) + (meaningWeight+openingWeight)*f.corpus.meaning(float64(entry.Similarity)))
		if own[i] > bestOwn {
			bestOwn = own[i]
		}
		if chat := f.links[i].chat; chat != none && own[i] > bestInChat[chat] {
			bestInChat[chat] = own[i]
		}
		if !entry.Admitted {
			continue
		}
		byWords.offer(i, f.keyword[i])
		byMeaning.offer(i, entry.Similarity)
		if (f.query.asksPresent || f.query.asksAdvice) && entry.Role == User && entry.Similarity > statements.floor {
			statements.offer(i, entry.Similarity-float32(wordiness(int(entry.Length))))
		}
	}
	chosen := slices.Concat(
		f.mostPromising(own, bestInChat, depthPerHit*hits), byWords.indexes(), byMeaning.indexes(), statements.indexes(),
		f.earliest(own, bestOwn*originalShare*originalShare),
		f.earliest(own, bestOwn*originalShare),
	)
	slices.Sort(chosen)
	return slices.Compact(chosen)
}

// mostPromising returns the n admitted entries with the best estimates.
func (f *FirstPass) mostPromising(own, bestInChat []float32, n int) []int {
	chats := make([]float32, len(f.chats))
	if f.query.Uses(WholeChat) {
		for i := range chats {
			chats[i] = float32(f.corpus.chatEvidence(f.chats[i].chatMatch))
		}
	}
	best, dated, withNeighbours := newLeaders(n, false), f.query.Dated(), f.query.Uses(Neighbours)
	for i := range slices.Backward(own) {
		estimate, bestContext := 2*own[i], float32(0) // A fact is its own chat.
		if chat := f.links[i].chat; chat != none {
			estimate, bestContext = own[i]+chats[chat], bestInChat[chat]
		}
		// Most entries would fall short even with the best of neighbours and the right voice.
		if !dated && best.floor > tieBreak && (estimate+contextShare*bestContext)*voiceBoost < best.floor {
			continue
		}
		entry := &f.entries[i]
		if !entry.Admitted {
			continue
		}
		if withNeighbours {
			estimate += contextShare * f.bestNeighbour(own, i) * float32(dependence(int(entry.Length)))
		}
		switch estimate += float32(f.dateEvidence(i)); {
		case estimate == 0 && f.corpus.vectors:
			estimate = tieBreak // Exactly average is not the same as no match.
		case entry.Role == f.query.voice && entry.Role != Fact && estimate > 0:
			estimate *= voiceBoost
		}
		best.offer(i, estimate)
	}
	return best.indexes()
}

// bestNeighbour is the highest score among the two entries before one and the entry after it, and at least zero.
func (f *FirstPass) bestNeighbour(own []float32, i int) (best float32) {
	link := f.links[i]
	if link.previous != none {
		best = max(best, own[link.previous])
		if second := f.links[link.previous].previous; second != none {
			best = max(best, own[second])
		}
	}
	if link.next != none {
		best = max(best, own[link.next])
	}
	return best
}

// earliest returns the oldest entries that score above least.
func (f *FirstPass) earliest(own []float32, least float32) []int {
	var oldest []int
	for i, score := range own {
		if score <= least || !f.entries[i].Admitted {
			continue
		}
		at := len(oldest)
		for at > 0 && f.entries[i].CreatedAt < f.entries[oldest[at-1]].CreatedAt {
			at--
		}
		if at < originalDepth {
			oldest = slices.Insert(oldest, at, i)
			oldest = oldest[:min(len(oldest), originalDepth)]
		}
	}
	return oldest
}

// summarise takes the figures that need the similarities.
func (f *FirstPass) summarise() {
	var sum float64
	vectors := false
	for i := range f.entries {
		similarity := float64(f.entries[i].Similarity)
		sum += similarity
		vectors = vectors || similarity != 0
		if c := f.links[i].chat; c != none && similarity > f.chats[c].similarity {
			f.chats[c].similarity = similarity
		}
	}
	f.corpus.vectors = vectors
	f.corpus.meanSimilarity = sum / float64(len(f.entries)+unrelatedItems)
}

// Closest returns the indexes of up to n admitted entries with the highest similarities.
func Closest(entries []Entry, n int) []int {
	closest := newLeaders(n, false)
	for i := range slices.Backward(entries) {
		if entries[i].Admitted {
			closest.offer(i, entries[i].Similarity)
		}
	}
	return closest.indexes()
}

// leaders keeps the entries with the n highest scores. A score of zero stands for no match.
// Entries are offered from the last to the first, and of equals the later wins.
type leaders struct {
	n int
	// distinct keeps only one of the entries that score the same.
	distinct bool
	// floor is a score that n entries are known to reach.
	floor float32
	kept  []scored
}

// scored is a score in its high half and an index in its low one. Integers sort several times faster than structs.
type scored uint64

const signBit = 1 << 31

// newScored changes the score's bits so that they order as the score does.
func newScored(index int, score float32) scored {
	ordered := math.Float32bits(score) | signBit
	if score < 0 {
		ordered = ^ordered
	}
	return scored(ordered)<<32 | scored(index)
}

func (s scored) index() int { return int(uint32(s)) }

func (s scored) score() float32 {
	ordered := uint32(s >> 32)
	if ordered&signBit == 0 {
		return math.Float32frombits(^ordered)
	}
	return math.Float32frombits(ordered &^ signBit)
}

func newLeaders(n int, distinct bool) *leaders {
	return &leaders{n: n, distinct: distinct, floor: float32(math.Inf(-1)), kept: make([]scored, 0, 2*n)}
}

// offer is small enough to be inlined, since it runs for every entry in scope.
func (l *leaders) offer(index int, score float32) {
	if score > l.floor {
		l.keep(index, score)
	}
}

func (l *leaders) keep(index int, score float32) {
	if score == 0 {
		return
	}
	if l.kept = append(l.kept, newScored(index, score)); len(l.kept) == cap(l.kept) {
		l.trim()
	}
}

func (l *leaders) trim() {
	slices.Sort(l.kept)
	slices.Reverse(l.kept)
	if l.distinct {
		l.kept = slices.CompactFunc(l.kept, func(a, b scored) bool { return a.score() == b.score() })
	}
	if len(l.kept) >= l.n {
		l.kept, l.floor = l.kept[:l.n], l.kept[l.n-1].score()
	}
}

// indexes returns the best first.
func (l *leaders) indexes() []int {
	l.trim()
	indexes := make([]int, len(l.kept))
	for i := range l.kept {
		indexes[i] = l.kept[i].index()
	}
	return indexes
}

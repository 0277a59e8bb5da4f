package rank

import (
	"cmp"
	"math"
	"slices"
)

// Shortlist returns, in ascending order, the entries that are worth loading to find so many hits.
func (f *FirstPass) Shortlist(hits int) []int {
	f.summarise()
	own, bestOwn := make([]float32, len(f.entries)), float32(0)
	for i := range own {
		words := (keywordWeight + coverageWeight) * f.corpus.keywordScale * float64(f.keyword[i])
		own[i] = float32(words + (meaningWeight+openingWeight)*f.corpus.meaning(float64(f.entries[i].Similarity)))
		bestOwn = max(bestOwn, own[i])
	}
	chosen := slices.Concat(
		Best(f.entries, depthPerHit*hits, f.estimator(own)),
		// Copies score the same, so these two lists reach past any number of them.
		top(f.entries, signalDepth, true, func(i int) float32 { return f.keyword[i] }),
		top(f.entries, signalDepth, true, func(i int) float32 { return f.entries[i].Similarity }),
		f.earliest(own, bestOwn*originalShare*originalShare),
		f.earliest(own, bestOwn*originalShare),
	)
	if f.query.asksPresent {
		chosen = append(chosen, top(f.entries, updateDepth, true, func(i int) float32 {
			if f.entries[i].Role != User {
				return 0
			}
			return f.entries[i].Similarity
		})...)
	}
	slices.Sort(chosen)
	return slices.Compact(chosen)
}

// estimator approximates an entry's evidence from its own and its neighbours' scores.
func (f *FirstPass) estimator(own []float32) func(int) float32 {
	chats := make([]float32, len(f.chats))
	if f.query.Uses(WholeChat) {
		for i := range chats {
			chats[i] = float32(f.corpus.chatEvidence(f.chats[i].chatMatch))
		}
	}
	withNeighbours := f.query.Uses(Neighbours)
	return func(i int) float32 {
		entry, link, estimate := &f.entries[i], f.links[i], own[i]
		if link.chat == none {
			estimate *= 2 // A fact is its own chat.
		} else {
			estimate += chats[link.chat]
		}
		if withNeighbours {
			var context float32
			if link.previous != none {
				context = own[link.previous]
				if second := f.links[link.previous].previous; second != none {
					context = max(context, own[second])
				}
			}
			if link.next != none {
				context = max(context, own[link.next])
			}
			estimate += contextShare * max(context, 0) * float32(dependence(int(entry.Length)))
		}
		estimate += float32(f.dateEvidence(i))
		if estimate == 0 && f.corpus.vectors {
			return tieBreak // Exactly average is not the same as no match.
		}
		if entry.Role == f.query.voice && entry.Role != Fact && estimate > 0 {
			estimate *= voiceBoost
		}
		return estimate
	}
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
	for i := range f.entries {
		similarity := float64(f.entries[i].Similarity)
		sum += similarity
		f.corpus.vectors = f.corpus.vectors || similarity != 0
		if c := f.links[i].chat; c != none {
			f.chats[c].similarity = max(f.chats[c].similarity, similarity)
		}
	}
	f.corpus.meanSimilarity = sum / float64(len(f.entries)+unrelatedItems)
}

// Best returns the indexes of up to n admitted entries with the highest scores,
// best first. A score of zero stands for no match. Of equals, the later wins.
func Best(entries []Entry, n int, score func(index int) float32) []int {
	return top(entries, n, false, score)
}

// top is Best, with the choice to keep only one of the entries that score the same.
func top(entries []Entry, n int, distinct bool, score func(index int) float32) []int {
	type scored struct {
		index int
		score float32
	}
	kept := make([]scored, 0, 2*n)
	trim := func() {
		slices.SortFunc(kept, func(a, b scored) int { return cmp.Or(cmp.Compare(b.score, a.score), b.index-a.index) })
		if distinct {
			kept = slices.CompactFunc(kept, func(a, b scored) bool { return a.score == b.score })
		}
		kept = kept[:min(n, len(kept))]
	}
	floor := float32(math.Inf(-1))
	for i := range slices.Backward(entries) {
		if value := score(i); value > floor && value != 0 && entries[i].Admitted {
			if kept = append(kept, scored{i, value}); len(kept) == cap(kept) {
				if trim(); len(kept) == n {
					floor = kept[n-1].score
				}
			}
		}
	}
	trim()
	indexes := make([]int, len(kept))
	for i := range kept {
		indexes[i] = kept[i].index
	}
	return indexes
}

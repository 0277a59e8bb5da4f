package rank

import (
	"cmp"
	"math"
	"slices"
)

const (
	// depth is how many items each signal puts forward. It is above the largest limit.
	depth = 60
	// anchors is how many of those bring their neighbours along, since an
	// answer often shares nothing with the query but follows a message that does.
	anchors = 15
)

// Shortlist returns, in ascending order, the entries that are worth loading and ranking.
func (s *Survey) Shortlist() []int {
	s.summarise()
	var chosen []int
	for _, signal := range []func(int) float32{
		func(i int) float32 { return s.keyword[i] },
		func(i int) float32 { return s.entries[i].Similarity },
	} {
		best := Best(s.entries, depth, signal)
		chosen = append(chosen, best...)
		for _, anchor := range best[:min(anchors, len(best))] {
			before, after := s.neighbours(anchor)
			chosen = append(append(chosen, before...), after...)
		}
		if len(s.query.Periods) > 0 {
			chosen = append(chosen, Best(s.entries, depth/2, s.withinPeriods(signal))...)
		}
	}
	slices.Sort(chosen)
	return slices.DeleteFunc(slices.Compact(chosen), func(i int) bool { return !s.entries[i].Admitted })
}

func (s *Survey) withinPeriods(signal func(int) float32) func(int) float32 {
	spans := make([][2]int64, len(s.query.Periods))
	for i, period := range s.query.Periods {
		spans[i] = [2]int64{period.From.UnixMicro(), period.To.UnixMicro()}
	}
	return func(i int) float32 {
		for _, span := range spans {
			if at := s.entries[i].CreatedAt; span[0] <= at && at < span[1] {
				// Being in the period is a match in itself.
				return 1 + signal(i)
			}
		}
		return 0
	}
}

// summarise takes the figures that need the similarities.
func (s *Survey) summarise() {
	var sum, squares float64
	for i := range s.entries {
		similarity := float64(s.entries[i].Similarity)
		sum += similarity
		squares += similarity * similarity
		if c := s.links[i].chat; c != none {
			chat := &s.chats[c]
			chat.BestKeyword = max(chat.BestKeyword, float64(s.keyword[i]))
			chat.BestSimilarity = max(chat.BestSimilarity, similarity)
		}
	}
	n := float64(max(len(s.entries), 1))
	s.corpus.Vectors = squares > 0
	s.corpus.MeanSimilarity = sum / n
	s.corpus.SimilarityDeviation = math.Sqrt(max(squares/n-sum*sum/(n*n), 0))
}

// Best returns the indexes of up to n admitted entries with the highest scores,
// best first. A score of zero stands for no match. Of equals, the later wins.
func Best(entries []Entry, n int, score func(index int) float32) []int {
	type scored struct {
		index int
		score float32
	}
	kept := make([]scored, 0, 2*n)
	trim := func() {
		slices.SortFunc(kept, func(a, b scored) int { return cmp.Or(cmp.Compare(b.score, a.score), b.index-a.index) })
		kept = kept[:min(n, len(kept))]
	}
	floor := float32(math.Inf(-1))
	for i := len(entries) - 1; i >= 0; i-- {
		if value := score(i); value > floor && value != 0 && entries[i].Admitted {
			if kept = append(kept, scored{i, value}); len(kept) == cap(kept) {
				trim()
				floor = kept[n-1].score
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

package rank

import (
	"slices"

	"github.com/threadkeep/threadkeep/internal/lexicon"
)

// liftUpdates puts the statements that may have changed the answer to a question about the present just
// behind the best hit. "We got the keys to the place in Bristol" has no word of "Where do I live?", and
// loses to every message that has. So the user's statements are compared by meaning alone. The earlier
// of the two closest stands for the old answer, and the closest since then are lifted with it.
func (s *scorer) liftUpdates(ranked []Ranked, lifted map[int]bool) {
	if !s.query.asksPresent || !s.corpus.vectors {
		return
	}
	// Each Index here is a place in ranked.
	var statements []Ranked
	for place, r := range ranked {
		if c := &s.candidates[r.Index]; (c.role == User || c.role == Fact) && !c.digest.Has(lexicon.OnlyAsks) {
			if score := s.updateScore(c); score >= leastUpdateScore {
				statements = append(statements, Ranked{Index: place, Score: score})
			}
		}
	}
	if len(statements) < 2 {
		return
	}
	sortBestFirst(statements)
	of := func(statement Ranked) *Candidate { return &s.candidates[ranked[statement.Index].Index] }
	old := of(statements[0])
	if second := of(statements[1]); precedes(second, old) {
		old = second
	}
	statements = slices.DeleteFunc(statements, func(statement Ranked) bool { return precedes(of(statement), old) })
	score := ranked[0].Score
	for _, statement := range statements[:min(len(statements), updatesLifted)] {
		r := &ranked[statement.Index]
		score *= updateStep
		r.Score, lifted[r.Index] = max(r.Score, score), true
	}
	sortBestFirst(ranked)
}

func (s *scorer) updateScore(c *Candidate) float64 {
	score := s.corpus.meaning(c.similarity)
	if c.digest.Has(lexicon.Names) || c.digest.Has(lexicon.TellsNumber) {
		score += detailWeight
	}
	if c.digest.Has(lexicon.Asks) {
		score -= requestWeight
	}
	return score
}

package rank

import (
	"math"
	"slices"

	"github.com/threadkeep/threadkeep/internal/lexicon"
)

// liftStatements moves up what the user has said of themselves, where a query needs it. "We got the keys
// to the place in Bristol" has no word of "Where do I live?", and loses to every message that has.
// So these are compared by meaning alone.
func (s *scorer) liftStatements(ranked []Ranked, lifted map[int]bool) {
	if !s.corpus.vectors || len(s.query.speakers) > 0 || !s.query.asksPresent && !s.query.heedsPreferences {
		return
	}
	// Each Index here is a place in ranked.
	var statements []Ranked
	for place, r := range ranked {
		if c := &s.candidates[r.Index]; isStatement(c) {
			if score := s.statementScore(c); score >= leastStatementScore {
				statements = append(statements, Ranked{Index: place, Score: score})
			}
		}
	}
	sortBestFirst(statements)
	of := func(statement Ranked) *Candidate { return &s.candidates[ranked[statement.Index].Index] }
	before := slices.Clone(ranked)
	// Each follows the hit that it goes behind by a share of the score, and by few places however many score alike.
	lift := func(statements []Ranked, n, behind int) {
		scoreAt := func(place int) float64 { return before[min(place, len(before)-1)].Score }
		for i, statement := range statements[:min(len(statements), n)] {
			r := &ranked[statement.Index]
			r.Score = max(r.Score, scoreAt(behind-1)*math.Pow(liftStep, float64(1+i)), scoreAt(behind+liftPlaces*i)+tieBreak)
			lifted[r.Index] = true
		}
	}
	switch {
	case s.query.asksAdvice:
		lift(statements, circumstancesLifted, 1)
	case s.query.asksPresent && len(statements) > 1:
		// The earlier of the two closest stands for the old answer, and any since then may have changed it.
		old := of(statements[0])
		if second := of(statements[1]); precedes(second, old) {
			old = second
		}
		lift(slices.DeleteFunc(statements, func(statement Ranked) bool { return precedes(of(statement), old) }), updatesLifted, 1)
	}
	if s.query.heedsPreferences {
		others := func(statement Ranked) bool { return !of(statement).digest.Has(lexicon.Prefers) }
		lift(slices.DeleteFunc(statements, others), preferencesLifted, hitsBeforePreferences)
	}
	sortBestFirst(ranked)
}

// isStatement is false of a bare question, and of a single word such as "thanks".
func isStatement(c *Candidate) bool {
	return (c.role == User || c.role == Fact) && c.length > 1 && (!c.digest.Has(lexicon.OnlyAsks) || c.digest.Has(lexicon.Prefers))
}

func (s *scorer) statementScore(c *Candidate) float64 {
	score := s.corpus.meaning(c.similarity) - wordiness(c.length)
	if c.digest.Has(lexicon.Names) || c.digest.Has(lexicon.TellsNumber) {
		score += detailWeight
	}
	if s.query.heedsPreferences && c.digest.Has(lexicon.Prefers) {
		score += preferenceWeight
	}
	if c.digest.Has(lexicon.Asks) {
		score -= requestWeight
	}
	return score
}

// wordiness is what a statement of this length loses. A long one is somewhat close to many queries by chance.
func wordiness(length int) float64 {
	if length <= plainLength {
		return 0
	}
	return wordinessWeight * math.Log(float64(length)/plainLength)
}

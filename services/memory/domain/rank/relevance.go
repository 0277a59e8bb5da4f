package rank

import (
	"math"
	"slices"
)

// setRelevance gives the best candidate the chance that the scope holds anything on the query,
// and each other a share of that by its score. The candidates come best first.
func (s *scorer) setRelevance(ranked []Ranked) {
	if len(ranked) == 0 {
		return
	}
	chance := s.chance(ranked[:min(len(ranked), chanceDepth)])
	for i := range ranked {
		ranked[i].Relevance = chance * math.Pow(ranked[i].Score/ranked[0].Score, shareExponent)
	}
}

// chance is a logistic model of whether the best candidates bear on the query at all.
// Unlike a score, none of its inputs is scaled by the best match.
func (s *scorer) chance(best []Ranked) float64 {
	if s.query.smallTalk {
		return 0
	}
	var closeness, coverage, date float64
	for _, r := range best {
		c := &s.candidates[r.Index]
		covered := c.coverage * s.corpus.confidence
		closer := s.corpus.closeness(c.similarity)
		if c.similarity == 0 {
			closer = unembeddedCloseness * math.Sqrt(covered)
		}
		if c.role == Assistant && s.query.voice != Assistant && len(s.query.speakers) == 0 {
			covered *= replyCoverageShare
		}
		closeness, coverage, date = max(closeness, closer), max(coverage, covered), max(date, c.date/periodWeight)
	}
	if s.query.personal && s.corpus.totalWeight == 0 {
		coverage = closeness // A question in another language has no word to cover.
	}
	odds := chanceBias + closenessOdds*closeness + leadOdds*s.lead() + coverageOdds*coverage + dateOdds*min(date, 1) -
		absentOdds*s.corpus.strangeness() - sizeOdds*math.Log(float64(min(s.corpus.items, mostItems)+leastItems))
	if len(s.query.speakers) > 0 {
		odds += speakerOdds
	}
	if s.query.personal {
		odds += personalOdds
	}
	if s.query.asksAdvice {
		odds += adviceOdds
	}
	if s.corpus.lacksName && !s.query.personal {
		odds -= strangerOdds
	}
	return 1 / (1 + math.Exp(-odds))
}

// lead is how much closer the closest candidate is than the chanceDepth-th, or than the usual item if there are fewer.
func (s *scorer) lead() float64 {
	closeness := make([]float64, len(s.candidates))
	for i := range s.candidates {
		closeness[i] = max(s.corpus.closeness(s.candidates[i].similarity), 0)
	}
	slices.Sort(closeness)
	lead := closeness[len(closeness)-1]
	if len(closeness) >= chanceDepth {
		lead -= closeness[len(closeness)-chanceDepth]
	}
	return lead
}

// closeness is a similarity's share of what is left above the mean, which suits models whose cosines are all high.
func (c *Corpus) closeness(similarity float64) float64 {
	return ratio(c.meaning(similarity), 1-c.meanSimilarity)
}

// strangeness counts the query's terms that the scope has never seen. A query
// that shares none may be in another language, so it is left to its meaning.
func (c *Corpus) strangeness() float64 {
	if c.totalWeight == 0 {
		return 0
	}
	return min(c.absentTerms*min(1, typicalTerms/float64(len(c.weights))), mostAbsent)
}

package rank

import "math"

// setRelevance gives the best candidate the chance that the scope holds anything on the query,
// and each other a share of that by its score. The candidates come best first.
func (s *scorer) setRelevance(ranked []Ranked) {
	if len(ranked) == 0 {
		return
	}
	chance := s.chance(ranked[:min(len(ranked), chanceDepth)])
	for i := range ranked {
		ranked[i].Relevance = chance * math.Sqrt(ranked[i].Score/ranked[0].Score)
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
		// Dividing by what is left above the mean suits models whose cosines are all high.
		closer := ratio(s.corpus.meaning(c.similarity), 1-s.corpus.meanSimilarity)
		if c.similarity == 0 {
			closer = unembeddedCloseness * math.Sqrt(covered)
		}
		closeness, coverage, date = max(closeness, closer), max(coverage, covered), max(date, c.date/periodWeight)
	}
	odds := chanceBias + closenessOdds*closeness + coverageOdds*coverage + dateOdds*min(date, 1) - sizeOdds*math.Log(float64(min(s.corpus.items, mostItems)+leastItems))
	if len(s.query.speakers) > 0 {
		odds += speakerOdds
	}
	if s.query.personal {
		odds += personalOdds
	}
	if s.corpus.lacksName && !s.query.personal {
		odds -= strangerOdds
	}
	return 1 / (1 + math.Exp(-odds))
}

package rank

// relevance is how well an item matches the query, on a scale that does not depend on the other candidates.
func (s *scorer) relevance(c *Candidate) float64 {
	missing := (1 - c.coverage*s.corpus.confidence) * (1 - min(max(s.corpus.meaning(c.similarity), 0), 1))
	return 1 - missing
}

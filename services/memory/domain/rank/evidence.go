package rank

import (
	"github.com/threadkeep/threadkeep/internal/lexicon"
)

// ownEvidence is how well the item's own words and meaning match.
func (s *scorer) ownEvidence(c *Candidate) float64 {
	keyword := 0.0
	for _, score := range c.terms {
		keyword += score
	}
	return keywordWeight*keyword*s.corpus.keywordScale +
		coverageWeight*c.coverage*s.corpus.confidence +
		meaningWeight*s.corpus.meaning(c.similarity) +
		openingWeight*s.corpus.meaning(c.opening)
}

// neighbourEvidence is what the messages around an item add. A term counts only
// as far as the item lacks it, so repeating a subject earns nothing.
func (s *scorer) neighbourEvidence(c *Candidate) float64 {
	earlier := earlierWeight * s.gain(c, c.before)
	if len(c.before) > 0 {
		earlier += earlierMeaningWeight * max(s.corpus.meaning(c.before[0].similarity), 0)
		// A message that matches well enough to matter here is a candidate too.
		if previous := s.byEntry[c.before[0].entry]; previous != nil && previous.digest.Has(lexicon.Asks) {
			earlier += answerWeight * s.gain(c, c.before[:1])
		}
	}
	evidence := dependence(c.length) * earlier
	if c.next != nil {
		evidence += replyMeaningWeight * max(s.corpus.meaning(c.next.similarity), 0) * (1 - dependence(c.next.length))
	}
	if !s.query.asks {
		evidence *= lookupContextShare
	}
	return evidence
}

// gain is the keyword score that the neighbours would add to the item's.
func (s *scorer) gain(c *Candidate, neighbours []match) float64 {
	total := 0.0
	for t := range s.corpus.weights {
		best := c.term(t)
		for _, neighbour := range neighbours {
			best = max(best, neighbour.term(t))
		}
		total += best - c.term(t)
	}
	return total * s.corpus.keywordScale
}

// dependence is how much a message of this length leans on those around it, from 1 down to 0.
func dependence(length int) float64 {
	return selfContainedLength / float64(selfContainedLength+length)
}

// chatOf treats a fact as a chat of its own, so that facts and messages compete fairly.
func (s *scorer) chatOf(c *Candidate) chatMatch {
	if c.role != Fact {
		return c.chat
	}
	return chatMatch{keyword: c.coverage * ratio(s.corpus.confidence, s.corpus.chatScale), similarity: c.similarity}
}

func (c *Corpus) chatEvidence(chat chatMatch) float64 {
	return chatKeywordWeight*chat.keyword*c.chatScale + chatMeaningWeight*c.meaning(chat.similarity)
}

package rank

import (
	"math"
	"time"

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
		meaningWeight*s.corpus.meaning(c.similarity)
}

// neighbourEvidence is what the messages around an item add. A term counts only
// as far as the item lacks it, so repeating a subject earns nothing.
func (s *scorer) neighbourEvidence(c *Candidate) float64 {
	words := earlierWeight*s.gain(c, c.before) + laterWeight*s.gain(c, c.after)
	var meaning, reply float64
	if len(c.before) > 0 {
		meaning += max(s.corpus.meaning(c.before[0].similarity), 0)
		// A message that matches well enough to matter here is a candidate too.
		if previous := s.byEntry[c.before[0].entry]; previous != nil && previous.digest.Has(lexicon.Asks) {
			words += answerWeight * s.gain(c, c.before[:1])
		}
	}
	if len(c.after) > 0 {
		next := max(s.corpus.meaning(c.after[0].similarity), 0)
		meaning += next
		reply = next * (1 - dependence(c.after[0].length))
	}
	evidence := dependence(c.length)*(words+neighbourMeaningWeight*meaning) + replyMeaningWeight*reply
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

// dateEvidence is how near a time is to one that the query names. It is no
// filter: the answer to "what did I do in May" may have been told in July.
func (q *Query) dateEvidence(at time.Time) float64 {
	const fadedOut = 5 // fading lengths, after which under 1% is left
	evidence := 0.0
	for _, period := range q.periods {
		var distance float64
		switch {
		case at.Before(period.From):
			distance = float64(period.From.Unix()-at.Unix()) / fadeBefore.Seconds()
		case at.Before(period.To):
			return periodWeight
		default:
			distance = float64(at.Unix()-period.To.Unix()) / fadeAfter.Seconds()
		}
		if distance < fadedOut {
			evidence = max(evidence, nearPeriodWeight*math.Exp(-distance))
		}
	}
	return evidence
}

package rank

import (
	"math"

	"github.com/threadkeep/threadkeep/internal/lexicon"
)

func (j *judge) speakerBoost(c *Candidate) float64 {
	switch {
	case !j.query.Uses(Speaker):
		return 1
	case c.role == Fact:
		return factBoost + importanceBoost*c.importance
	case len(j.query.speakers) > 0:
		if c.speaker == j.query.speakers[0] {
			return namedSpeakerBoost
		}
		return 1
	case c.role == j.query.voice:
		return voiceBoost
	case c.role == User && j.query.voice != Assistant:
		return userBoost
	default:
		return 1
	}
}

func (j *judge) formBoost(c *Candidate) float64 {
	if !j.query.Uses(Form) {
		return 1
	}
	boost := math.Pow(float64(1+min(c.length, substantialLength))/(1+substantialLength), substanceExponent)
	if c.role == Fact || c.digest.Has(lexicon.FirstPerson) {
		boost *= firstPersonBoost
	}
	if j.query.asksWhen && c.digest.Has(lexicon.TellsTime) {
		boost *= whenBoost
	}
	if j.query.asksSize && c.digest.Has(lexicon.TellsNumber) {
		boost *= sizeBoost
	}
	if j.query.asks && c.digest.Has(lexicon.OnlyAsks) {
		if asked, _ := c.digest.Overlap(j.query.digest); asked >= sameQuestionOverlap {
			boost *= sameQuestionPenalty
		}
	}
	return boost
}

func (j *judge) recency(c *Candidate) float64 {
	if !j.query.Uses(Date) {
		return 1
	}
	return 1 + (recencyBoost-1)*ratio(c.createdAt.Sub(j.oldest).Seconds(), j.newest.Sub(j.oldest).Seconds())
}

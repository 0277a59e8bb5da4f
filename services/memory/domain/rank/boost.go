package rank

import (
	"math"

	"github.com/threadkeep/threadkeep/internal/lexicon"
)

func (s *scorer) speakerBoost(c *Candidate) float64 {
	switch {
	case !s.query.Uses(Speaker):
		return 1
	case c.role == Fact:
		return factBoost + importanceBoost*c.importance
	case len(s.query.speakers) > 0:
		if c.speaker == s.query.speakers[0] {
			return namedSpeakerBoost
		}
		return 1
	case c.role == Assistant && s.query.voice == User && c.digest.Has(lexicon.FirstPerson) && !c.digest.Has(lexicon.SecondPerson):
		return storyPenalty
	case c.role == User && s.query.quotesUser:
		return quotedBoost
	case s.query.overview && s.query.voice != Assistant:
		return 1 // A summary draws on both sides.
	case c.role == s.query.voice:
		return voiceBoost
	case c.role == User && s.query.voice != Assistant:
		return userBoost
	default:
		return 1
	}
}

func (s *scorer) formBoost(c *Candidate) float64 {
	if !s.query.Uses(Form) {
		return 1
	}
	boost := math.Pow(float64(1+min(c.length, substantialLength))/(1+substantialLength), substanceExponent)
	if c.role == Fact || c.digest.Has(lexicon.FirstPerson) {
		boost *= firstPersonBoost
	}
	if c.digest.Has(lexicon.Names) {
		boost *= namesBoost
	}
	if s.query.overview {
		boost *= math.Pow(float64(1+c.position), -overviewPositionExponent)
	} else {
		boost *= math.Pow(float64(1+c.position), -positionExponent)
	}
	if s.query.asksWhen && c.digest.Has(lexicon.TellsTime) {
		boost *= whenBoost
	}
	if s.query.asksSize && c.digest.Has(lexicon.TellsNumber) {
		boost *= sizeBoost
	}
	if s.query.asks && c.digest.Has(lexicon.OnlyAsks) {
		if asked, _ := c.digest.Overlap(s.query.digest); asked >= sameQuestionOverlap {
			boost *= sameQuestionPenalty
		}
	}
	return boost
}

func (s *scorer) recency(c *Candidate) float64 {
	if !s.query.Uses(Date) {
		return 1
	}
	return 1 + (recencyBoost-1)*ratio(c.createdAt.Sub(s.oldest).Seconds(), s.newest.Sub(s.oldest).Seconds())
}

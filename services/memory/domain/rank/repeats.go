package rank

import (
	"slices"

	"github.com/threadkeep/threadkeep/internal/lexicon"
)

// liftOriginals puts what one of the best replies repeats just above that reply:
// the earliest message, and after it the earliest fact. An assistant restates a
// memory in the words of the question, so its echo would otherwise outrank the
// source, and be recalled and echoed again. It returns the candidates lifted.
func (s *scorer) liftOriginals(ranked []Ranked) map[int]bool {
	lifted := map[int]bool{}
	for _, place := range s.bestReplies(ranked) {
		reply := &s.candidates[place.Index]
		var message, fact *Ranked
		for i := range ranked {
			c, earliest := &s.candidates[ranked[i].Index], &message
			if c.role == Fact {
				earliest = &fact
			}
			if s.echoes(reply, c) && (*earliest == nil || precedes(c, &s.candidates[(*earliest).Index])) {
				*earliest = &ranked[i]
			}
		}
		for margin, original := range []*Ranked{fact, message} {
			if original != nil {
				original.Score = max(original.Score, place.Score+float64(1+margin)*tieBreak)
				lifted[original.Index] = true
			}
		}
	}
	sortBestFirst(ranked)
	return lifted
}

// bestReplies returns the replies among the best candidates. One of those that has
// no word of the query owes its place to its chat, so it stands for that chat's best reply.
func (s *scorer) bestReplies(ranked []Ranked) []Ranked {
	var replies []Ranked
	for _, place := range ranked[:min(echoDepth, len(ranked))] {
		c := &s.candidates[place.Index]
		if c.role == Assistant {
			replies = append(replies, place)
		} else if c.role != Fact && c.terms == nil {
			lender := slices.IndexFunc(ranked, func(r Ranked) bool {
				other := &s.candidates[r.Index]
				return other.role == Assistant && other.terms != nil && other.chatNumber == c.chatNumber
			})
			if lender >= 0 {
				replies = append(replies, Ranked{Index: ranked[lender].Index, Score: place.Score})
			}
		}
	}
	return replies
}

// echoes reports whether a reply repeats what an earlier item says on the query's subject.
func (s *scorer) echoes(reply, earlier *Candidate) bool {
	if !precedes(earlier, reply) || earlier.digest.Has(lexicon.OnlyAsks) {
		return false
	}
	if len(s.query.speakers) > 0 && reply.speaker == s.query.speakers[0] {
		return false // The query asks for this speaker's own words.
	}
	// An answer takes up the words of the request before it. That is no echo if the answer is what is asked for.
	if s.query.voice == Assistant && len(reply.before) > 0 && reply.before[0].entry == earlier.entry {
		return false
	}
	ofEarlier, ofReply := earlier.digest.Overlap(reply.digest)
	if earlier.role != Assistant && ofEarlier >= replyEchoOverlap && ofReply >= answerEchoOverlap &&
		earlier.digest.SharesBeyond(reply.digest, s.query.digest) {
		return true // A bare answer, such as a name, is the source even if it has no word of the query.
	}
	overlap := max(ofEarlier, ofReply)
	repeats := overlap >= echoOverlap || overlap >= answerEchoOverlap && earlier.digest.SharesBeyond(reply.digest, s.query.digest)
	if earlier.role == Assistant {
		repeats = ofEarlier >= replyEchoOverlap
	}
	return repeats && s.ownEvidence(earlier) >= originalShare*max(s.ownEvidence(reply), 0)
}

// markEchoes records what each reply repeats, for whatever reorders the result later.
func (s *scorer) markEchoes(result []Ranked) []Ranked {
	for i := range result {
		reply := &s.candidates[result[i].Index]
		for place, above := range result[:i] {
			if reply.role == Assistant && s.echoes(reply, &s.candidates[above.Index]) {
				result[i].Repeats = append(result[i].Repeats, place)
			}
		}
	}
	return result
}

func precedes(a, b *Candidate) bool {
	return a.createdAt.Before(b.createdAt) || a.createdAt.Equal(b.createdAt) && a.entry < b.entry
}

// spread picks the best candidate again and again, each time marking down the
// near-duplicates of its pick and, slightly, the rest of its chat. Originals are
// spared, or they could fall below their echoes again.
func (s *scorer) spread(ranked []Ranked, originals map[int]bool, limit int) []Ranked {
	kept := make([]float64, len(s.candidates))
	for i := range kept {
		kept[i] = 1
	}
	picks := make([]Ranked, 0, limit)
	for len(picks) < limit && len(ranked) > 0 {
		best := 0
		for i, r := range ranked {
			if r.Score*kept[r.Index] > ranked[best].Score*kept[ranked[best].Index] {
				best = i
			}
		}
		pick := ranked[best]
		pick.Score *= kept[pick.Index]
		picks, ranked = append(picks, pick), slices.Delete(ranked, best, best+1)
		picked := &s.candidates[pick.Index]
		for _, r := range ranked {
			if originals[r.Index] {
				continue
			}
			c := &s.candidates[r.Index]
			if a, b := picked.digest.Overlap(c.digest); min(a, b) >= duplicateOverlap {
				kept[r.Index] = max(kept[r.Index]*duplicatePenalty, duplicateFloor)
			} else if c.role != Fact && picked.role != Fact && c.chatNumber == picked.chatNumber {
				kept[r.Index] = max(kept[r.Index]*sameChatPenalty, duplicateFloor)
			}
		}
	}
	return picks
}

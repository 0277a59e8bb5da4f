package rank

import (
	"slices"

	"github.com/threadkeep/threadkeep/pkg/lexicon"
)

// liftOriginals puts what one of the best replies repeats just above that reply.
// An assistant restates a memory in the words of the question, so its echo would
// otherwise outrank the source, and be recalled and echoed again.
func (j *judge) liftOriginals(ranked []Ranked, limit int) {
	for _, place := range slices.Clone(ranked[:min(limit, len(ranked))]) {
		reply := &j.candidates[place.Index]
		if reply.role != Assistant {
			continue
		}
		var original *Ranked
		for i := range ranked {
			c := &j.candidates[ranked[i].Index]
			if j.echoes(reply, c) && (original == nil || precedes(c, &j.candidates[original.Index])) {
				original = &ranked[i]
			}
		}
		if original != nil {
			original.Score = max(original.Score, place.Score+tieBreak)
		}
	}
	sortBestFirst(ranked)
}

// echoes reports whether a reply repeats what an earlier item says on the query's subject.
func (j *judge) echoes(reply, earlier *Candidate) bool {
	if !precedes(earlier, reply) || earlier.digest.Has(lexicon.OnlyAsks) {
		return false
	}
	if len(j.query.speakers) > 0 && reply.speaker == j.query.speakers[0] {
		return false // The query asks for this speaker's own words.
	}
	// An answer takes up the words of the request before it. That is no echo if the answer is what is asked for.
	if j.query.voice == Assistant && len(reply.before) > 0 && reply.before[0].entry == earlier.entry {
		return false
	}
	ofEarlier, ofReply := earlier.digest.Overlap(reply.digest)
	overlap := max(ofEarlier, ofReply)
	repeats := overlap >= echoOverlap || overlap >= answerEchoOverlap && earlier.digest.SharesBeyond(reply.digest, j.query.digest)
	if earlier.role == Assistant {
		repeats = ofEarlier >= replyEchoOverlap
	}
	return repeats && j.ownEvidence(earlier) >= originalShare*max(j.ownEvidence(reply), 0)
}

func precedes(a, b *Candidate) bool {
	return a.createdAt.Before(b.createdAt) || a.createdAt.Equal(b.createdAt) && a.entry < b.entry
}

// spread picks the best candidate again and again, each time marking down the
// near-duplicates of its pick.
func (j *judge) spread(ranked []Ranked, limit int) []Ranked {
	kept := make([]float64, len(j.candidates))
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
		for _, r := range ranked {
			if a, b := j.candidates[pick.Index].digest.Overlap(j.candidates[r.Index].digest); min(a, b) >= duplicateOverlap {
				kept[r.Index] = max(kept[r.Index]*duplicatePenalty, duplicateFloor)
			}
		}
	}
	return picks
}

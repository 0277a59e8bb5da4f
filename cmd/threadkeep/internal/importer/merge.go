package importer

import (
	"crypto/sha256"
	"slices"

	"github.com/threadkeep/threadkeep/cmd/threadkeep/internal/transcript"
)

// Why a message of the input is not stored.
const (
	alreadyStored = "already stored"
	deletedHere   = "deleted here earlier"
	noRoom        = "tool calls, results and reasoning between messages that were imported without them"
)

// placement is what becomes of a message of the input.
type placement struct {
	// externalID is the one that it has, or will have, on the server.
	externalID string
	// known is true if the server has or had it, and bare if that is without its calls.
	known, bare bool
	// aboveKnown is true if a known message descends from it.
	aboveKnown bool
	// skipped says why it is not sent.
	skipped string
}

// merge decides which of an input's next messages are sent to their chat.
//
// An earlier release stored only the text of the current branch. Such a message is not sent again, since its parts
// would be a conflict. The calls and results between two of them are left out, since a chat has no room between a
// message and its parent. Other branches, and whatever follows the last stored message, are added.
func (t *target) merge(messages []transcript.Message) []placement {
	placements, parents := make([]placement, len(messages)), parentsOf(messages)
	for i, m := range messages {
		placements[i] = t.find(m)
	}
	for i, parent := range slices.Backward(parents) {
		if parent >= 0 && (placements[i].known || placements[i].aboveKnown) {
			placements[parent].aboveKnown = true
		}
	}
	for i, m := range messages {
		answersNothing := m.Role == transcript.Tool && parents[i] >= 0 && placements[parents[i]].bare
		switch p := &placements[i]; {
		case p.known:
		case !m.HasText() && (p.aboveKnown || answersNothing):
			p.skipped, p.bare = noRoom, true
		default:
			if t.lastSeq++; p.externalID == "" {
				p.externalID = t.aligner.freeID(m, t.lastSeq)
			}
		}
	}
	return placements
}

// parentsOf gives the index of each message's parent, or -1 if that is not among them.
func parentsOf(messages []transcript.Message) []int {
	parents, after := make([]int, len(messages)), map[string]int{}
	for i, m := range messages {
		if parents[i] = i - 1; m.Follows != nil {
			parents[i] = after[*m.Follows] - 1
		}
		after[m.ID] = i + 1
	}
	return parents
}

// find looks for a message among those that the chat had when it was read.
func (t *target) find(m transcript.Message) placement {
	if t.aligner == nil {
		return placement{externalID: m.ID}
	}
	id := m.ID
	if isAligned(m) {
		var paired bool
		if id, paired = t.aligner.pair(m); !paired {
			return placement{}
		}
	}
	stored, known := t.aligner.log.byHash[sha256.Sum256([]byte(id))]
	p := placement{externalID: id, known: known, bare: known && m.Parts != nil && !stored.hasParts}
	switch {
	case !known:
	case stored.deleted:
		p.skipped = deletedHere
	case stored.edited || isAligned(m) || !m.HasText() || stored.key == contentKey(m):
		p.skipped = alreadyStored
	}
	// One with other text is sent, and the server counts the conflict.
	return p
}

// isAligned reports whether a message is known by its text, since its id depends on where it stands.
func isAligned(m transcript.Message) bool {
	_, derived := transcript.ParseDerivedID(m.ID)
	return derived && m.HasText()
}

package importer

import (
	"crypto/sha256"
	"maps"
	"time"

	"github.com/threadkeep/threadkeep/cmd/threadkeep/internal/transcript"
)

// aligner pairs the messages of one input with those of a stored chat. A derived
// id holds a position, so without this an inserted line would make all after it new.
type aligner struct {
	log *storedLog
	// inInput holds the contentKey of each message read so far.
	inInput map[string]bool
	// These hold what is still unpaired.
	byKey   map[string][]int
	deleted map[[sha256.Size]byte]int
	paired  map[int]bool
	// start is the place at which the input's messages begin. Those before came
	// from another file, and an "ok" in this one is not a repeat of theirs.
	start int
}

// newAligner takes the chat to be the input's alone, unless it is shared.
func newAligner(log *storedLog, shared bool) *aligner {
	start := 0
	if shared {
		start = len(log.messages)
	}
	return &aligner{
		log: log, inInput: map[string]bool{}, byKey: map[string][]int{}, deleted: maps.Clone(log.deleted), paired: map[int]bool{},
		start: start,
	}
}

// expect tells of messages before they are paired.
func (a *aligner) expect(messages []transcript.Message) {
	for _, m := range messages {
		a.inInput[contentKey(m)] = true
	}
	// Two neighbours that the input has too mark its start. Where it cannot have two, one does.
	stored := a.log.messages
	for place := range a.start {
		last := place == len(stored)-1
		if a.inInput[stored[place].key] && (len(a.inInput) == 1 || len(stored) == 1 || !last && (stored[place+1].key == "" || a.inInput[stored[place+1].key])) {
			a.start = place
			return
		}
	}
}

// freeID returns the id of a new message whose id is derived. It is numbered by
// its seq, which is all that is left to find it by once it is deleted.
func (a *aligner) freeID(m transcript.Message, seq int64) string {
	derived, _ := transcript.ParseDerivedID(m.ID)
	for derived.Number = seq; ; derived.Number++ {
		if _, taken := a.log.byID[derived.String()]; !taken {
			return derived.String()
		}
	}
}

// pair finds the stored message that a message repeats. Each is found only once.
func (a *aligner) pair(m transcript.Message) (id string, found bool) {
	key := contentKey(m)
	places, started := a.byKey[key]
	if !started {
		places = a.log.byKey[key]
	}
	for len(places) > 0 && a.paired[places[0]] {
		places = places[1:]
	}
	a.byKey[key] = places
	for _, place := range places {
		stored := a.log.messages[place]
		sameTime := m.CreatedAt.Truncate(time.Microsecond).Equal(stored.createdAt)
		if !a.paired[place] && (sameTime || m.CreatedAt.IsZero() && place >= a.start) {
			a.paired[place] = true
			return stored.externalID, true
		}
	}
	if place, known := a.log.byID[m.ID]; known && !a.paired[place] && a.log.messages[place].key == key {
		a.paired[place] = true
		return m.ID, true
	}
	return a.pairDeleted(m)
}

func (a *aligner) pairDeleted(m transcript.Message) (id string, found bool) {
	take := func(id string) bool {
		hash := sha256.Sum256([]byte(id))
		_, deleted := a.deleted[hash]
		delete(a.deleted, hash)
		return deleted
	}
	if take(m.ID) {
		return m.ID, true
	}
	derived, ok := transcript.ParseDerivedID(m.ID)
	if !ok {
		return "", false
	}
	tried := map[int64]bool{}
	for _, place := range a.deleted {
		for _, derived.Number = range a.log.messages[place].numbers {
			if !tried[derived.Number] && take(derived.String()) {
				return derived.String(), true
			}
			tried[derived.Number] = true
		}
	}
	return "", false
}

// overlap says how much an input and a stored chat have in common.
type overlap struct {
	// share is the part of the shorter one that is in the other. System prompts
	// do not count, since many conversations have the same.
	share float64
	// resumes is true if they agree again after they have differed. Two conversations that only open alike do not.
	resumes bool
}

func overlapOf(log *storedLog, messages []transcript.Message) (found overlap) {
	a := newAligner(log, false)
	var shared, inInput, inLog, systemShared int
	for _, m := range messages {
		_, paired := a.pair(m)
		if m.Role == transcript.System {
			if paired {
				systemShared++
			}
			continue
		}
		if inInput++; paired {
			shared++
			found.resumes = found.resumes || shared < inInput
		}
	}
	for _, m := range log.messages {
		if !m.system {
			inLog++
		}
	}
	if shorter := min(inInput, inLog); shorter > 0 {
		found.share = float64(shared) / float64(shorter)
	} else if systemShared == min(len(messages), len(log.messages)) {
		found.share = 1
	}
	return found
}

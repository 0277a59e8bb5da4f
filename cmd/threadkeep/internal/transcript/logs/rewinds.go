package logs

import "github.com/threadkeep/threadkeep/cmd/threadkeep/internal/transcript"

// rewinds finds the places where the user of a session went back and said something else.
//
// Entries name their parents, but not every fork among them is a branch: the results of parallel
// calls each hang from their own call. A rewind is a fork that leaves a user's message behind.
type rewinds struct {
	// places holds where the conversation stood after each entry, by the entry's id.
	places map[string]place
	latest place
	turns  int
}

// place is the last message at some point, and the number of the user's message that it answers.
type place struct {
	messageID string
	turn      int
}

// note is told of every entry, with what was kept of it. It sets Follows on a message that starts a branch.
func (r *rewinds) note(id, parentID string, kept []transcript.Message) {
	at, known := r.places[parentID]
	if !known {
		at = r.latest
	}
	for i := range kept {
		m := &kept[i]
		if m.Role == transcript.User {
			if at.turn != r.latest.turn {
				m.Follows = new(at.messageID)
			}
			r.turns++
			r.latest.turn = r.turns
		}
		if m.ID != "" {
			r.latest.messageID = m.ID
		}
		at = r.latest
	}
	if r.places == nil {
		r.places = map[string]place{}
	}
	if id != "" {
		r.places[id] = at
	}
}

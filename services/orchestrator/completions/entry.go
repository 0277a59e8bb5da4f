package completions

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"slices"
	"strings"

	"github.com/threadkeep/threadkeep/internal/jsonobject"
	"github.com/threadkeep/threadkeep/internal/msgformat"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	chat "github.com/threadkeep/threadkeep/services/chat/domain"
)

// entry is what is left of a message whichever way a client echoes it.
type entry struct {
	role chat.Role
	text string
	// step marks a call or a result, which some clients drop from their history once the turn is over.
	step bool

	// references and calls stand for its parts. Calls take the place of the text.
	references, calls string
	// sum is nil until digest is called, since few messages of a long history are ever compared.
	sum *[sha256.Size]byte
}

// entryOf ignores all of a call but its id and name.
func entryOf(m chat.Draft) entry {
	e := entry{role: m.Role, text: strings.TrimSpace(m.Content.Text), step: m.Role == chat.RoleTool}
	var references, calls []string
	for _, part := range m.Content.Parts {
		switch {
		case part.Type == msgformat.ToolCall:
			calls = append(calls, part.ID+"\x00"+part.Name)
		case part.Type == msgformat.ToolResult && m.Role == chat.RoleAssistant:
			// The server ran this one, so the client never saw it.
			calls = slices.DeleteFunc(calls, func(call string) bool { return strings.HasPrefix(call, part.CallID+"\x00") })
		case part.Type == msgformat.ToolResult, part.Type == msgformat.File:
			references = append(references, part.CallID+part.URL+part.FileID+"\x00")
		}
	}
	e.references, e.calls, e.step = strings.Join(references, ""), strings.Join(calls, "\x00"), e.step || len(calls) > 0
	return e
}

// digest ignores spacing and the order of a JSON answer's fields.
func (e *entry) digest() [sha256.Size]byte {
	if e.sum == nil {
		text := []byte(cmp.Or(e.calls, e.text))
		if e.calls == "" && bytes.HasPrefix(text, []byte("{")) && json.Valid(text) {
			text = jsonobject.Canonical(json.RawMessage(text))
		}
		said := []byte(string(e.role) + "\x00" + e.references)
		e.sum = new(sha256.Sum256(append(said, slices.DeleteFunc(text, func(b byte) bool { return b <= ' ' })...)))
	}
	return *e.sum
}

// endingDepths are the numbers of messages that an ending's digests cover. The longest tells
// most chats apart, and the others serve a history that has been trimmed.
var endingDepths = []int{6, 2, 1}

// endingDigest stands for the last few of an owner's entries.
func endingDigest(owner access.Owner, entries []entry, depth int) int32 {
	said := append([]byte(owner.AgentID+"\x00"+owner.UserID+"\x00"), byte(depth))
	for i := max(len(entries)-depth, 0); i < len(entries); i++ {
		digest := entries[i].digest()
		said = append(said, digest[:]...)
	}
	sum := sha256.Sum256(said)
	return int32(binary.BigEndian.Uint32(sum[:]))
}

// endings returns a digest for each depth, the longest first, of the history as it was at each of some lengths.
func endings(owner access.Owner, history []entry, lengths ...int) (digests []int32) {
	for _, depth := range endingDepths {
		for _, length := range lengths {
			if length > 0 {
				digests = append(digests, endingDigest(owner, history[:length], depth))
			}
		}
	}
	return digests
}

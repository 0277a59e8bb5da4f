package transcript

import (
	"cmp"
	"encoding/json"
	"slices"
	"strconv"

	"github.com/threadkeep/threadkeep/internal/msgformat"
)

// Namer gives ids to what one input leaves without: messages that have no text, calls, and the calls that results answer.
type Namer struct {
	// copies counts the messages named so far by their digest.
	copies map[string]int
	// open holds the calls since the last user's message that have no result yet.
	open []Part
}

func (n *Namer) name(chat Chat, m *Message) {
	if m.ID == "" {
		if n.copies == nil {
			n.copies = map[string]int{}
		}
		parts, _ := json.Marshal(m.Parts) // They hold only JSON that has been parsed.
		digest := Digest(chat.ID, m.CreatedAt.String(), string(parts))
		n.copies[digest]++
		// It holds no position, so an inserted line leaves it as it is.
		m.ID = "tool-" + Digest(digest, strconv.Itoa(n.copies[digest]))
	}
	for i := range m.Parts {
		switch part, made := &m.Parts[i], "call_"+Digest(m.ID, strconv.Itoa(i)); part.Type {
		case msgformat.ToolCall:
			part.ID = fitID(cmp.Or(part.ID, made))
			n.open = append(n.open[max(len(n.open)-maxParts, 0):], Part{ID: part.ID, Name: part.Name})
		case msgformat.ToolResult:
			part.CallID = cmp.Or(n.answer(fitID(part.CallID), part.Name), made)
		}
	}
	if m.Role == User {
		n.open = nil
	}
}

// answer returns the id of a result's call: the one given, or else that of the oldest open call of the tool.
func (n *Namer) answer(id, tool string) string {
	i := slices.IndexFunc(n.open, func(call Part) bool { return call.ID == id || id == "" && (tool == "" || call.Name == tool) })
	if i >= 0 {
		id = n.open[i].ID
		n.open = slices.Delete(n.open, i, i+1)
	}
	return id
}

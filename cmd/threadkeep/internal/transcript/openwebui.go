package transcript

import (
	"cmp"
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// openWebUIDetails matches the blocks in which Open WebUI keeps reasoning and tool calls inside a reply.
var openWebUIDetails = regexp.MustCompile(`(?s)<details\s[^>]*?type="(?:reasoning|tool_calls|code_interpreter)".*?(?:</details>\s*|$)`)

type openWebUIChat struct {
	ID        label
	Title     string
	Timestamp moment
	History   struct {
		CurrentID string
		Messages  map[string]openWebUIMessage
	}
	// Messages repeats the current branch, and is all that the oldest exports have.
	Messages []openWebUIMessage
}

type openWebUIMessage struct {
	ID, ParentID, Role string
	Content            speech
	Timestamp          moment
}

// readOpenWebUI reads a chat as the database has it, or bare as in the legacy format.
func readOpenWebUI(record []byte) (found content, err error) {
	var entry struct {
		openWebUIChat

		Chat      *openWebUIChat
		UserID    label  `json:"user_id"`
		CreatedAt moment `json:"created_at"`
	}
	if err := json.Unmarshal(record, &entry); err != nil {
		return found, err
	}
	chat := cmp.Or(entry.Chat, &entry.openWebUIChat)
	messages, add := chat.Messages, found.addList
	if len(chat.History.Messages) > 0 {
		messages, add = nil, found.addTree
		for _, id := range slices.Sorted(maps.Keys(chat.History.Messages)) {
			message := chat.History.Messages[id]
			message.ID = id
			messages = append(messages, message)
		}
	}
	if len(messages) == 0 {
		return found, nil
	}
	nodes := make([]node, len(messages))
	for i, m := range messages {
		nodes[i] = spokenNode(m.Role, Message{ID: m.ID, Text: m.Content.text, CreatedAt: m.Timestamp.Time}, m.ParentID)
		if nodes[i].Role == Assistant {
			nodes[i].Text = strings.TrimSpace(openWebUIDetails.ReplaceAllString(m.Content.text, ""))
		}
	}
	first := nodes[branch(nodes, chat.History.CurrentID)[0]]
	found.user = string(entry.UserID)
	found.chat = Chat{
		ID:    cmp.Or(string(entry.ID), string(chat.ID), "open-webui-"+Digest(first.ID, first.Text)),
		Title: cmp.Or(entry.Title, chat.Title), CreatedAt: firstKnown(entry.CreatedAt, chat.Timestamp),
	}
	err = add(nodes, chat.History.CurrentID)
	return found, err
}

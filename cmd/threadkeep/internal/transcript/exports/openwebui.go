package exports

import (
	"cmp"
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/threadkeep/threadkeep/cmd/threadkeep/internal/transcript"
)

// openWebUIDetails matches the blocks in which Open WebUI keeps reasoning and tool calls inside a reply.
var openWebUIDetails = regexp.MustCompile(`(?s)<details\s[^>]*?type="(?:reasoning|tool_calls|code_interpreter)".*?(?:</details>\s*|$)`)

type openWebUIChat struct {
	ID        transcript.Label
	Title     string
	Timestamp transcript.Moment
	History   struct {
		CurrentID string
		Messages  map[string]openWebUIMessage
	}
	// Messages repeats the current branch, and is all that the oldest exports have.
	Messages []openWebUIMessage
}

type openWebUIMessage struct {
	ID, ParentID, Role string
	Content            transcript.Speech
	Timestamp          transcript.Moment
}

// OpenWebUI reads a chat as the database has it, or bare as in the legacy format.
func OpenWebUI(record []byte) (found transcript.Content, err error) {
	var entry struct {
		openWebUIChat

		Chat      *openWebUIChat
		UserID    transcript.Label  `json:"user_id"`
		CreatedAt transcript.Moment `json:"created_at"`
	}
	if err := json.Unmarshal(record, &entry); err != nil {
		return found, err
	}
	chat := cmp.Or(entry.Chat, &entry.openWebUIChat)
	messages, add := chat.Messages, found.AddList
	if len(chat.History.Messages) > 0 {
		messages, add = nil, found.AddTree
		for _, id := range slices.Sorted(maps.Keys(chat.History.Messages)) {
			message := chat.History.Messages[id]
			message.ID = id
			messages = append(messages, message)
		}
	}
	if len(messages) == 0 {
		return found, nil
	}
	nodes := make([]transcript.Node, len(messages))
	for i, m := range messages {
		nodes[i] = transcript.SpokenNode(m.Role, transcript.Message{ID: m.ID, Text: m.Content.Text, CreatedAt: m.Timestamp.Time}, m.ParentID)
		if nodes[i].Role == transcript.Assistant {
			nodes[i].Text = strings.TrimSpace(openWebUIDetails.ReplaceAllString(m.Content.Text, ""))
		}
	}
	first := nodes[transcript.Branch(nodes, chat.History.CurrentID)[0]]
	found.User = string(entry.UserID)
	found.Chat = transcript.Chat{
		ID:    cmp.Or(string(entry.ID), string(chat.ID), "open-webui-"+transcript.Digest(first.ID, first.Text)),
		Title: cmp.Or(entry.Title, chat.Title), CreatedAt: transcript.FirstKnown(entry.CreatedAt, chat.Timestamp),
	}
	err = add(nodes, chat.History.CurrentID)
	return found, err
}

// Package exports reads the account exports of chat applications. Each record is a whole conversation,
// which may fork where a message was edited or regenerated.
package exports

import (
	"cmp"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/threadkeep/threadkeep/cmd/threadkeep/internal/transcript"
)

type chatGPTConversation struct {
	ID             transcript.Label
	ConversationID transcript.Label `json:"conversation_id"`
	Title          string
	CreateTime     transcript.Moment `json:"create_time"`
	CurrentNode    string            `json:"current_node"`
	DoNotRemember  bool              `json:"is_do_not_remember"`
	Mapping        map[string]struct {
		Parent  string
		Message *chatGPTMessage
	}
}

type chatGPTMessage struct {
	Author     struct{ Role, Name string }
	Recipient  string
	CreateTime transcript.Moment `json:"create_time"`
	Content    struct {
		Type                   string `json:"content_type"`
		Parts                  []json.RawMessage
		Text, Result, Thoughts json.RawMessage
	}
	Metadata struct {
		Hidden       bool `json:"is_visually_hidden_from_conversation"`
		Instructions bool `json:"is_user_system_message"`
	}
}

// ChatGPT reads a conversation of ChatGPT's export.
func ChatGPT(record []byte) (found transcript.Content, err error) {
	var conversation chatGPTConversation
	if err := json.Unmarshal(record, &conversation); err != nil {
		return found, err
	}
	if conversation.Mapping == nil {
		return found, errors.New("mapping is missing")
	}
	var nodes []transcript.Node
	for _, id := range slices.Sorted(maps.Keys(conversation.Mapping)) {
		entry := conversation.Mapping[id]
		nodes = append(nodes, entry.Message.toNode(id, entry.Parent, conversation.Mapping[entry.Parent].Message))
	}
	var opening []string
	for _, i := range transcript.Branch(nodes, conversation.CurrentNode) {
		opening = append(opening, nodes[i].ID)
	}
	found.Chat = transcript.Chat{
		ID:    cmp.Or(string(conversation.ConversationID), string(conversation.ID), "chatgpt-"+transcript.Digest(opening[:min(len(opening), 3)]...)),
		Title: conversation.Title, CreatedAt: conversation.CreateTime.Time, NoMemory: conversation.DoNotRemember,
	}
	err = found.AddTree(nodes, conversation.CurrentNode)
	return found, err
}

func (m *chatGPTMessage) toNode(id, parent string, above *chatGPTMessage) transcript.Node {
	if m == nil {
		return transcript.Node{Message: transcript.Message{ID: id}, Parent: parent}
	}
	n := transcript.SpokenNode(m.Author.Role, transcript.Message{ID: id, Text: m.text(), CreatedAt: m.CreateTime.Time}, parent)
	switch {
	case n.Role == transcript.Tool:
		result := transcript.Result("", m.Author.Name, m.payload(), m.Content.Type == "system_error")
		if above.isCall() {
			result.CallID = parent
		}
		n.Parts = []transcript.Part{result}
	case m.Metadata.Hidden, m.Metadata.Instructions, m.Content.Type == "user_editable_context", n.Role == transcript.System:
		n.Skip = transcript.SkipHidden
	case m.isCall():
		if n.Text = ""; strings.HasPrefix(m.Recipient, "canmore.") {
			n.Text = m.canvas()
		}
		n.Parts = []transcript.Part{transcript.Said(n.Text), transcript.Call(id, m.Recipient, m.payload())}
	case m.Recipient != "" && m.Recipient != "all", m.Content.Type == "reasoning_recap":
		n.Skip = transcript.SkipOther
	case m.Content.Type == "thoughts":
		var thoughts []struct{ Summary, Content string }
		_ = json.Unmarshal(m.Content.Thoughts, &thoughts) // With another shape, it is counted as empty.
		n.Text = ""
		for _, thought := range thoughts {
			n.Parts = append(n.Parts, transcript.Thought(cmp.Or(thought.Content, thought.Summary)))
		}
	case m.Content.Parts == nil:
		n.Skip = cmp.Or(n.Skip, transcript.SkipOther)
	case n.Role == transcript.Assistant:
		n.Text = withoutMarkers(n.Text)
	}
	return n
}

func (m *chatGPTMessage) isCall() bool {
	return m != nil && transcript.Keyword(m.Author.Role) == "assistant" && m.Recipient != "" && m.Recipient != "all"
}

// payload is what was sent to a tool or came back. Its field depends on the tool.
func (m *chatGPTMessage) payload() json.RawMessage {
	switch {
	case m.Content.Text != nil:
		return m.Content.Text
	case m.Content.Result != nil:
		return m.Content.Result
	default:
		return transcript.Quote(m.text())
	}
}

// canvas is what a call of the canvas tool wrote: a document, or the new parts of one.
func (m *chatGPTMessage) canvas() string {
	arguments := m.text()
	_ = json.Unmarshal(m.Content.Text, &arguments) // Older exports have them in the parts.
	var call struct {
		Content string
		Updates []struct{ Replacement string }
	}
	_ = json.Unmarshal([]byte(arguments), &call)
	parts := []string{call.Content}
	for _, update := range call.Updates {
		parts = append(parts, update.Replacement)
	}
	return withoutMarkers(transcript.Paragraphs(parts))
}

// text takes the strings, and the words of a voice chat. Other parts are pointers to media.
func (m *chatGPTMessage) text() string {
	parts := make([]string, len(m.Content.Parts))
	for i, raw := range m.Content.Parts {
		var part struct {
			Type string `json:"content_type"`
			Text string
		}
		if json.Unmarshal(raw, &parts[i]) != nil && json.Unmarshal(raw, &part) == nil && strings.HasSuffix(part.Type, "transcription") {
			parts[i] = part.Text
		}
	}
	return transcript.Paragraphs(parts)
}

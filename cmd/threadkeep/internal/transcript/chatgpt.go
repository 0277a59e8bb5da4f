package transcript

import (
	"cmp"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"
)

type chatGPTConversation struct {
	ID             label
	ConversationID label `json:"conversation_id"`
	Title          string
	CreateTime     moment `json:"create_time"`
	CurrentNode    string `json:"current_node"`
	DoNotRemember  bool   `json:"is_do_not_remember"`
	Mapping        map[string]struct {
		Parent  string
		Message *chatGPTMessage
	}
}

type chatGPTMessage struct {
	Author     struct{ Role string }
	Recipient  string
	CreateTime moment `json:"create_time"`
	Content    struct {
		Type  string `json:"content_type"`
		Parts []json.RawMessage
		Text  json.RawMessage
	}
	Metadata struct {
		Hidden       bool `json:"is_visually_hidden_from_conversation"`
		Instructions bool `json:"is_user_system_message"`
	}
}

// readChatGPT keeps the branch that the user last saw.
func readChatGPT(record []byte) (found content, err error) {
	var conversation chatGPTConversation
	if err := json.Unmarshal(record, &conversation); err != nil {
		return found, err
	}
	if conversation.Mapping == nil {
		return found, errors.New("mapping is missing")
	}
	var nodes []node
	for _, id := range slices.Sorted(maps.Keys(conversation.Mapping)) {
		entry := conversation.Mapping[id]
		nodes = append(nodes, entry.Message.toNode(id, entry.Parent))
	}
	var opening []string
	for _, i := range branch(nodes, conversation.CurrentNode) {
		opening = append(opening, nodes[i].ID)
	}
	found.chat = Chat{
		ID:    cmp.Or(string(conversation.ConversationID), string(conversation.ID), "chatgpt-"+Digest(opening[:min(len(opening), 3)]...)),
		Title: conversation.Title, CreatedAt: conversation.CreateTime.Time, NoMemory: conversation.DoNotRemember,
	}
	err = found.addTree(nodes, conversation.CurrentNode)
	return found, err
}

func (m *chatGPTMessage) toNode(id, parent string) node {
	if m == nil {
		return node{Message: Message{ID: id}, parent: parent}
	}
	n := spokenNode(m.Author.Role, Message{ID: id, Text: m.text(), CreatedAt: m.CreateTime.Time}, parent)
	switch {
	case m.Metadata.Hidden, m.Metadata.Instructions, m.Content.Type == "user_editable_context", n.Role == System:
		n.skip = SkipHidden
	case n.Role == Assistant && strings.HasPrefix(m.Recipient, "canmore.") && m.canvas() != "":
		n.Text = m.canvas()
	case m.Recipient != "" && m.Recipient != "all", m.Content.Type == "thoughts", m.Content.Type == "reasoning_recap":
		n.skip = SkipTool
	case m.Content.Parts == nil:
		n.skip = cmp.Or(n.skip, SkipOther)
	case n.Role == Assistant:
		n.Text = withoutMarkers(n.Text)
	}
	return n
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
	return withoutMarkers(paragraphs(parts))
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
	return paragraphs(parts)
}

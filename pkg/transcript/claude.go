package transcript

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
)

type claudeConversation struct {
	UUID      label
	Name      string
	CreatedAt moment          `json:"created_at"`
	Leaf      string          `json:"current_leaf_message_uuid"`
	Messages  []claudeMessage `json:"chat_messages"`
}

type claudeMessage struct {
	UUID      string
	Parent    string `json:"parent_message_uuid"`
	Sender    string
	Text      string
	CreatedAt moment `json:"created_at"`
	Content   []struct {
		Type, Name, Text string
		Input            json.RawMessage
	}
	Attachments []struct {
		FileName string `json:"file_name"`
		Content  string `json:"extracted_content"`
	}
}

func readClaude(record []byte) (found content, err error) {
	var conversation claudeConversation
	if err := json.Unmarshal(record, &conversation); err != nil {
		return found, err
	}
	if conversation.UUID == "" {
		return found, errors.New("uuid is missing")
	}
	found.chat = Chat{ID: string(conversation.UUID), Title: conversation.Name, CreatedAt: conversation.CreatedAt.Time}
	shown := conversation.shown()
	for range len(conversation.Messages) - len(shown) {
		found.skip(SkipBranch)
	}
	for i, message := range shown {
		role, _ := parseRole(message.Sender)
		if role != User && role != Assistant {
			found.skip(SkipRole)
			continue
		}
		text := message.text()
		if err := found.add(Message{
			ID: cmp.Or(message.UUID, derivedID(i+1, string(role), text)), Role: role, Text: text,
			CreatedAt: firstKnown(message.CreatedAt, conversation.CreatedAt),
		}); err != nil {
			return found, fmt.Errorf("conversation %.60q: %w", conversation.Name, err)
		}
	}
	return found, nil
}

// shown is the current branch. Where the export does not say which that is, or
// does not link every message, it is all of them, in the order given.
func (c claudeConversation) shown() []claudeMessage {
	parents, byID := map[string]string{}, map[string]claudeMessage{}
	for i, message := range c.Messages {
		if message.UUID == "" || (message.Parent == "" && i > 0) {
			return c.Messages
		}
		parents[message.UUID], byID[message.UUID] = message.Parent, message
	}
	var shown []claudeMessage
	for _, id := range branch(parents, c.Leaf) {
		shown = append(shown, byID[id])
	}
	if shown == nil {
		return c.Messages
	}
	return shown
}

// text is what was said, with the artifacts that were written and the documents that were pasted.
func (m claudeMessage) text() string {
	var parts []string
	for _, block := range m.Content {
		var artifact struct{ Content string }
		switch {
		case block.Type == "text", block.Type == "voice_note":
			parts = append(parts, block.Text)
		case block.Type == "tool_use" && block.Name == "artifacts" && json.Unmarshal(block.Input, &artifact) == nil:
			parts = append(parts, artifact.Content)
		}
	}
	// The text field repeats the blocks, so it is used only in their place.
	parts = []string{cmp.Or(paragraphs(parts), m.Text)}
	for _, attachment := range m.Attachments {
		if strings.TrimSpace(attachment.Content) != "" {
			parts = append(parts, fmt.Sprintf("[Attached: %s]\n%s", cmp.Or(attachment.FileName, "pasted text"), attachment.Content))
		}
	}
	return paragraphs(parts)
}

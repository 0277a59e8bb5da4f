package exports

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/threadkeep/threadkeep/cmd/threadkeep/internal/transcript"
)

type claudeConversation struct {
	UUID      transcript.Label
	Name      string
	Account   struct{ UUID string }
	CreatedAt transcript.Moment `json:"created_at"`
	Leaf      string            `json:"current_leaf_message_uuid"`
	Messages  []claudeMessage   `json:"chat_messages"`
}

type claudeMessage struct {
	UUID        string
	Parent      string `json:"parent_message_uuid"`
	Sender      string
	Text        string
	CreatedAt   transcript.Moment `json:"created_at"`
	Content     []claudeBlock
	Attachments []struct {
		FileName string `json:"file_name"`
		Content  string `json:"extracted_content"`
	}
}

type claudeBlock struct {
	Type, Name, Text string
	Input            json.RawMessage
}

func isThinking(block claudeBlock) bool { return block.Type == "thinking" }

// Claude reads a conversation of Claude.ai's export.
func Claude(record []byte) (found transcript.Content, err error) {
	var conversation claudeConversation
	if err := json.Unmarshal(record, &conversation); err != nil {
		return found, err
	}
	if conversation.UUID == "" {
		return found, errors.New("uuid is missing")
	}
	found.Chat = transcript.Chat{ID: string(conversation.UUID), Title: conversation.Name, CreatedAt: conversation.CreatedAt.Time}
	found.User = conversation.Account.UUID
	nodes := make([]transcript.Node, len(conversation.Messages))
	for i, m := range conversation.Messages {
		nodes[i] = transcript.SpokenNode(m.Sender, transcript.Message{ID: m.UUID, Text: m.text(), CreatedAt: transcript.FirstKnown(m.CreatedAt, conversation.CreatedAt)}, m.Parent)
	}
	err = found.AddList(nodes, conversation.Leaf)
	return found, err
}

// text is what was said, with the artifacts and files that were written and the documents that were pasted.
func (m claudeMessage) text() string {
	var parts []string
	for _, block := range m.Content {
		var written struct {
			Content  string
			FileText string `json:"file_text"`
			NewText  string `json:"new_str"`
		}
		switch {
		case block.Type == "text", block.Type == "voice_note":
			parts = append(parts, block.Text)
		case block.Type == "tool_use" && slices.Contains([]string{"artifacts", "create_file", "str_replace"}, block.Name) && json.Unmarshal(block.Input, &written) == nil:
			parts = append(parts, written.Content, written.FileText, written.NewText)
		}
	}
	// The text field repeats the blocks, so it is used only in their place.
	if len(parts) == 0 && slices.ContainsFunc(m.Content, isThinking) {
		m.Text = ""
	}
	parts = []string{cmp.Or(transcript.Paragraphs(parts), m.Text)}
	for _, attachment := range m.Attachments {
		if strings.TrimSpace(attachment.Content) != "" {
			parts = append(parts, fmt.Sprintf("[Attached: %s]\n%s", cmp.Or(attachment.FileName, "pasted text"), attachment.Content))
		}
	}
	return transcript.Paragraphs(parts)
}

package transcript

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
)

type claudeConversation struct {
	UUID      label
	Name      string
	Account   struct{ UUID string }
	CreatedAt moment          `json:"created_at"`
	Leaf      string          `json:"current_leaf_message_uuid"`
	Messages  []claudeMessage `json:"chat_messages"`
}

type claudeMessage struct {
	UUID        string
	Parent      string `json:"parent_message_uuid"`
	Sender      string
	Text        string
	CreatedAt   moment `json:"created_at"`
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

func readClaude(record []byte) (found content, err error) {
	var conversation claudeConversation
	if err := json.Unmarshal(record, &conversation); err != nil {
		return found, err
	}
	if conversation.UUID == "" {
		return found, errors.New("uuid is missing")
	}
	found.chat = Chat{ID: string(conversation.UUID), Title: conversation.Name, CreatedAt: conversation.CreatedAt.Time}
	found.user = conversation.Account.UUID
	nodes := make([]node, len(conversation.Messages))
	for i, m := range conversation.Messages {
		nodes[i] = spokenNode(m.Sender, Message{ID: m.UUID, Text: m.text(), CreatedAt: firstKnown(m.CreatedAt, conversation.CreatedAt)}, m.Parent)
	}
	err = found.addList(nodes, conversation.Leaf)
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
	parts = []string{cmp.Or(paragraphs(parts), m.Text)}
	for _, attachment := range m.Attachments {
		if strings.TrimSpace(attachment.Content) != "" {
			parts = append(parts, fmt.Sprintf("[Attached: %s]\n%s", cmp.Or(attachment.FileName, "pasted text"), attachment.Content))
		}
	}
	return paragraphs(parts)
}

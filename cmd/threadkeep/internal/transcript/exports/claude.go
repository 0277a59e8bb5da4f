package exports

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/threadkeep/threadkeep/cmd/threadkeep/internal/transcript"
	"github.com/threadkeep/threadkeep/internal/msgformat"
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
	Content     []json.RawMessage
	Attachments []struct {
		FileName string `json:"file_name"`
		Content  string `json:"extracted_content"`
	}
}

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
		parts, err := m.parts()
		if err != nil {
			return found, err
		}
		message := transcript.Message{ID: m.UUID, Text: msgformat.TextOf(parts), Parts: parts, CreatedAt: transcript.FirstKnown(m.CreatedAt, conversation.CreatedAt)}
		nodes[i] = transcript.SpokenNode(m.Sender, message, m.Parent)
	}
	err = found.AddList(nodes, conversation.Leaf)
	return found, err
}

// parts counts as said the artifacts and files that were written, and the documents that were pasted.
func (m claudeMessage) parts() (parts []transcript.Part, _ error) {
	var texts []string
	say := func(pieces ...string) {
		texts = append(texts, pieces...)
		parts = append(parts, transcript.Said(transcript.Paragraphs(pieces)))
	}
	for _, raw := range m.Content {
		var speech transcript.Speech
		if err := json.Unmarshal(raw, &speech); err != nil {
			return nil, err
		}
		switch block := transcript.AsObject(raw); {
		case block.Word("type") == "text", block.Word("type") == "voice_note":
			say(speech.Text)
		case block.Word("type") == "tool_use" && slices.Contains([]string{"artifacts", "create_file", "str_replace"}, block.Text("name")):
			input := transcript.AsObject(block["input"])
			say(input.Text("content"), input.Text("filetext"), input.Text("newstr"))
		}
		if speech.UsesTools {
			parts = append(parts, speech.Parts...)
		}
	}
	// The text field repeats the blocks, thinking included, so it is used only in their place.
	onlyThinks := texts == nil && slices.ContainsFunc(parts, func(p transcript.Part) bool { return p.Type == msgformat.Reasoning })
	if transcript.Paragraphs(texts) == "" && !onlyThinks {
		say(m.Text)
	}
	for _, attachment := range m.Attachments {
		if strings.TrimSpace(attachment.Content) != "" {
			say(fmt.Sprintf("[Attached: %s]\n%s", cmp.Or(attachment.FileName, "pasted text"), attachment.Content))
		}
	}
	return parts, nil
}

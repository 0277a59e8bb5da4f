package exports

import (
	"cmp"
	"encoding/json"
	"errors"
	"slices"

	"github.com/threadkeep/threadkeep/cmd/threadkeep/internal/transcript"
)

type libreChatMessage struct {
	MessageID, ParentMessageID string
	IsCreatedByUser, Error     bool
	Text                       string
	Content                    transcript.Speech
	CreatedAt                  transcript.Moment
	Children                   []libreChatMessage
}

// LibreChat reads an exported conversation: a list, or a tree nested by children.
func LibreChat(record []byte) (found transcript.Content, err error) {
	var conversation struct {
		ConversationID         transcript.Label
		Title                  string
		Messages, MessagesTree []libreChatMessage
	}
	if err := json.Unmarshal(record, &conversation); err != nil {
		return found, err
	}
	if conversation.ConversationID == "" {
		return found, errors.New("conversationId is missing")
	}
	found.Chat = transcript.Chat{ID: string(conversation.ConversationID), Title: conversation.Title}
	err = found.AddList(libreChatNodes(nil, slices.Concat(conversation.Messages, conversation.MessagesTree), ""), "")
	return found, err
}

func libreChatNodes(nodes []transcript.Node, messages []libreChatMessage, parent string) []transcript.Node {
	for _, m := range messages {
		n := transcript.Node{
			Message: transcript.Message{
				ID: m.MessageID, Role: transcript.Assistant, Text: cmp.Or(m.Content.Text, m.Text), Parts: m.Content.Parts, CreatedAt: m.CreatedAt.Time,
			},
			Parent: cmp.Or(parent, m.ParentMessageID),
		}
		if m.IsCreatedByUser {
			n.Role = transcript.User
		} else if m.Error {
			n.Skip = transcript.SkipOther
		}
		nodes = libreChatNodes(append(nodes, n), m.Children, m.MessageID)
	}
	return nodes
}

package transcript

import (
	"cmp"
	"encoding/json"
	"errors"
	"slices"
)

type libreChatMessage struct {
	MessageID, ParentMessageID string
	IsCreatedByUser, Error     bool
	Text                       string
	Content                    speech
	CreatedAt                  moment
	Children                   []libreChatMessage
}

// readLibreChat reads an exported conversation: a list, or a tree nested by children.
func readLibreChat(record []byte) (found content, err error) {
	var conversation struct {
		ConversationID         label
		Title                  string
		Messages, MessagesTree []libreChatMessage
	}
	if err := json.Unmarshal(record, &conversation); err != nil {
		return found, err
	}
	if conversation.ConversationID == "" {
		return found, errors.New("conversationId is missing")
	}
	found.chat = Chat{ID: string(conversation.ConversationID), Title: conversation.Title}
	err = found.addList(libreChatNodes(nil, slices.Concat(conversation.Messages, conversation.MessagesTree), ""), "")
	return found, err
}

func libreChatNodes(nodes []node, messages []libreChatMessage, parent string) []node {
	for _, m := range messages {
		n := node{
			Message: Message{ID: m.MessageID, Role: Assistant, Text: cmp.Or(m.Content.text, m.Text), CreatedAt: m.CreatedAt.Time},
			parent:  cmp.Or(parent, m.ParentMessageID),
		}
		if m.IsCreatedByUser {
			n.Role = User
		} else if m.Error {
			n.skip = SkipOther
		}
		nodes = libreChatNodes(append(nodes, n), m.Children, m.MessageID)
	}
	return nodes
}

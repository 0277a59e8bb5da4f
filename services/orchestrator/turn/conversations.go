package turn

import (
	"cmp"
	"context"
	"slices"

	access "github.com/threadkeep/threadkeep/services/access/domain"
	chat "github.com/threadkeep/threadkeep/services/chat/domain"
	"github.com/threadkeep/threadkeep/services/orchestrator/domain"
)

// defaultAgent is the simple API's agent for a key that is bound to none.
const defaultAgent = "default"

// Conversations is the simple chat API, whose requests name no agent and no user.
type Conversations struct {
	turns *Service
	chats domain.IConversationGateway
}

// NewConversations returns the simple chat API.
func NewConversations(turns *Service, chats domain.IConversationGateway) *Conversations {
	return &Conversations{turns: turns, chats: chats}
}

func impliedOwner(caller access.Caller) access.Owner {
	return access.Owner{AgentID: cmp.Or(caller.AgentID, defaultAgent), UserID: cmp.Or(caller.UserID, access.DefaultUser)}
}

// Send starts a turn, in a new conversation if chatID is empty.
func (c *Conversations) Send(ctx context.Context, caller access.Caller, chatID, message string) (*Turn, error) {
	in := domain.TurnInput{ChatID: chatID, Message: chat.Content{Text: message}}
	// An existing conversation keeps its agent, which after a hand-off is another.
	if chatID == "" {
		in.AgentID = impliedOwner(caller).AgentID
	}
	return c.turns.Start(ctx, caller, in)
}

// List returns the most recently active conversations of the key's agent and user.
func (c *Conversations) List(ctx context.Context, caller access.Caller, limit int) ([]chat.Chat, error) {
	owner := impliedOwner(caller)
	page, err := c.chats.ListChats(ctx, caller, chat.ChatQuery{AgentID: owner.AgentID, UserID: owner.UserID, Limit: limit})
	return page.Chats, err
}

// Latest returns a conversation's newest messages, oldest first.
func (c *Conversations) Latest(ctx context.Context, caller access.Caller, chatID string, limit int) ([]chat.Message, error) {
	page, err := c.turns.deps.Messages.ListMessages(ctx, caller, chat.MessageQuery{ChatID: chatID, Limit: limit})
	slices.Reverse(page.Messages)
	return page.Messages, err
}

// Delete removes a conversation and all that was derived from it.
func (c *Conversations) Delete(ctx context.Context, caller access.Caller, chatID string) error {
	err := c.chats.DeleteChat(ctx, caller, chat.ChatRef{ChatID: chatID})
	return err
}

// HandOff opens a conversation with the configured hand-off agent, and returns its id.
func (c *Conversations) HandOff(ctx context.Context, caller access.Caller, chatID string) (string, error) {
	target, err := c.chats.HandOff(ctx, caller, chat.Handoff{ChatID: chatID})
	return target.ID, err
}

package domain

import (
	"context"

	access "github.com/threadkeep/threadkeep/services/access/domain"
	chat "github.com/threadkeep/threadkeep/services/chat/domain"
	memory "github.com/threadkeep/threadkeep/services/memory/domain"
)

// IChatGateway is what turns need of the chat store.
type IChatGateway interface {
	CreateChat(ctx context.Context, caller access.Caller, in chat.NewChat) (chat.OpenedChat, error)
	GetChat(ctx context.Context, caller access.Caller, in chat.ChatRef) (chat.Chat, error)
	ListChats(ctx context.Context, caller access.Caller, in chat.ChatQuery) (chat.ChatPage, error)
	DeleteChat(ctx context.Context, caller access.Caller, in chat.ChatRef) (struct{}, error)
	HandOff(ctx context.Context, caller access.Caller, in chat.Handoff) (chat.Chat, error)
	NameChat(ctx context.Context, caller access.Caller, in chat.DerivedTitle) (struct{}, error)
	Append(ctx context.Context, caller access.Caller, in chat.Append) ([]chat.Appended, error)
	ListMessages(ctx context.Context, caller access.Caller, in chat.MessageQuery) (chat.MessagePage, error)

	AcquireLease(ctx context.Context, caller access.Caller, in chat.ChatLease) (chat.LeaseState, error)
	RenewLease(ctx context.Context, caller access.Caller, in chat.ChatLease) (chat.LeaseState, error)
	ReleaseLease(ctx context.Context, caller access.Caller, in chat.ChatLease) (struct{}, error)
	CancelTurn(ctx context.Context, caller access.Caller, in chat.ChatRef) (bool, error)
}

// IMemoryGateway is what the brain tools need of memory.
type IMemoryGateway interface {
	Search(ctx context.Context, caller access.Caller, in memory.SearchInput) (memory.SearchResult, error)
	Get(ctx context.Context, caller access.Caller, in memory.GetInput) (memory.GetResult, error)
}

// IRecallGateway writes the memory block of a turn's prompt.
type IRecallGateway interface {
	Context(ctx context.Context, caller access.Caller, in memory.ContextInput) (memory.ContextResult, error)
}

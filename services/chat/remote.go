package chat

import (
	"context"

	"github.com/threadkeep/threadkeep/internal/rpc"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	"github.com/threadkeep/threadkeep/services/chat/domain"
)

const (
	createChatCall     = "chat/createChat"
	getChatCall        = "chat/getChat"
	listChatsCall      = "chat/listChats"
	nameChatCall       = "chat/nameChat"
	deleteChatCall     = "chat/deleteChat"
	appendCall         = "chat/append"
	listMessagesCall   = "chat/listMessages"
	getMessageCall     = "chat/getMessage"
	recallCall         = "chat/recall"
	acquireLeaseCall   = "chat/acquireLease"
	renewLeaseCall     = "chat/renewLease"
	releaseLeaseCall   = "chat/releaseLease"
	cancelTurnCall     = "chat/cancelTurn"
	handOffCall        = "chat/handOff"
	clearCall          = "chat/clear"
	acquireJobCall     = "chat/acquireJob"
	releaseJobCall     = "chat/releaseJob"
	claimRemovalsCall  = "chat/claimRemovals"
	settleRemovalsCall = "chat/settleRemovals"
	traceProjectCall   = "chat/setTraceProject"
)

func serveInternal(server *rpc.Server, chats *domain.Service, links *domain.TraceLinks) {
	rpc.Handle(server, createChatCall, chats.CreateChat)
	rpc.Handle(server, getChatCall, chats.GetChat)
	rpc.Handle(server, listChatsCall, chats.ListChats)
	rpc.Handle(server, nameChatCall, chats.NameChat)
	rpc.Handle(server, deleteChatCall, chats.DeleteChat)
	rpc.Handle(server, appendCall, chats.Append)
	rpc.Handle(server, listMessagesCall, chats.ListMessages)
	rpc.Handle(server, getMessageCall, chats.GetMessage)
	rpc.Handle(server, recallCall, chats.Recall)
	rpc.Handle(server, acquireLeaseCall, chats.AcquireLease)
	rpc.Handle(server, renewLeaseCall, chats.RenewLease)
	rpc.Handle(server, releaseLeaseCall, chats.ReleaseLease)
	rpc.Handle(server, cancelTurnCall, chats.CancelTurn)
	rpc.Handle(server, handOffCall, chats.HandOff)
	rpc.Handle(server, clearCall, chats.Clear)
	rpc.HandleSystem(server, acquireJobCall, chats.AcquireJob)
	rpc.HandleSystem(server, releaseJobCall, chats.ReleaseJob)
	rpc.HandleSystem(server, claimRemovalsCall, chats.ClaimRemovals)
	rpc.HandleSystem(server, settleRemovalsCall, chats.SettleRemovals)
	rpc.HandleSystemCommand(server, traceProjectCall, links.SetTraceProject)
}

// Remote is the part of [domain.Service] that other roles call.
type Remote struct {
	client *rpc.Client
}

// NewRemote takes a client of the chat role.
func NewRemote(client *rpc.Client) *Remote { return &Remote{client: client} }

// CreateChat is [domain.Service.CreateChat].
func (r *Remote) CreateChat(ctx context.Context, caller access.Caller, in domain.NewChat) (domain.OpenedChat, error) {
	return rpc.Call[domain.OpenedChat](ctx, r.client, createChatCall, caller, in)
}

// GetChat is [domain.Service.GetChat].
func (r *Remote) GetChat(ctx context.Context, caller access.Caller, in domain.ChatRef) (domain.Chat, error) {
	return rpc.Call[domain.Chat](ctx, r.client, getChatCall, caller, in)
}

// ListChats is [domain.Service.ListChats].
func (r *Remote) ListChats(ctx context.Context, caller access.Caller, in domain.ChatQuery) (domain.ChatPage, error) {
	return rpc.Call[domain.ChatPage](ctx, r.client, listChatsCall, caller, in)
}

// NameChat is [domain.Service.NameChat].
func (r *Remote) NameChat(ctx context.Context, caller access.Caller, in domain.DerivedTitle) (struct{}, error) {
	return rpc.Call[struct{}](ctx, r.client, nameChatCall, caller, in)
}

// DeleteChat is [domain.Service.DeleteChat].
func (r *Remote) DeleteChat(ctx context.Context, caller access.Caller, in domain.ChatRef) (struct{}, error) {
	return rpc.Call[struct{}](ctx, r.client, deleteChatCall, caller, in)
}

// Append is [domain.Service.Append].
func (r *Remote) Append(ctx context.Context, caller access.Caller, in domain.Append) ([]domain.Appended, error) {
	return rpc.Call[[]domain.Appended](ctx, r.client, appendCall, caller, in)
}

// ListMessages is [domain.Service.ListMessages].
func (r *Remote) ListMessages(ctx context.Context, caller access.Caller, in domain.MessageQuery) (domain.MessagePage, error) {
	return rpc.Call[domain.MessagePage](ctx, r.client, listMessagesCall, caller, in)
}

// GetMessage is [domain.Service.GetMessage].
func (r *Remote) GetMessage(ctx context.Context, caller access.Caller, in domain.MessageRef) (domain.Message, error) {
	return rpc.Call[domain.Message](ctx, r.client, getMessageCall, caller, in)
}

// Recall is [domain.Service.Recall].
func (r *Remote) Recall(ctx context.Context, caller access.Caller, in []domain.Window) ([]domain.Excerpt, error) {
	return rpc.Call[[]domain.Excerpt](ctx, r.client, recallCall, caller, in)
}

// AcquireLease is [domain.Service.AcquireLease].
func (r *Remote) AcquireLease(ctx context.Context, caller access.Caller, in domain.ChatLease) (domain.LeaseState, error) {
	return rpc.Call[domain.LeaseState](ctx, r.client, acquireLeaseCall, caller, in)
}

// RenewLease is [domain.Service.RenewLease].
func (r *Remote) RenewLease(ctx context.Context, caller access.Caller, in domain.ChatLease) (domain.LeaseState, error) {
	return rpc.Call[domain.LeaseState](ctx, r.client, renewLeaseCall, caller, in)
}

// ReleaseLease is [domain.Service.ReleaseLease].
func (r *Remote) ReleaseLease(ctx context.Context, caller access.Caller, in domain.ChatLease) (struct{}, error) {
	return rpc.Call[struct{}](ctx, r.client, releaseLeaseCall, caller, in)
}

// CancelTurn is [domain.Service.CancelTurn].
func (r *Remote) CancelTurn(ctx context.Context, caller access.Caller, in domain.ChatRef) (bool, error) {
	return rpc.Call[bool](ctx, r.client, cancelTurnCall, caller, in)
}

// HandOff is [domain.Service.HandOff].
func (r *Remote) HandOff(ctx context.Context, caller access.Caller, in domain.Handoff) (domain.Chat, error) {
	return rpc.Call[domain.Chat](ctx, r.client, handOffCall, caller, in)
}

// Clear is [domain.Service.Clear].
func (r *Remote) Clear(ctx context.Context, caller access.Caller, in domain.Clearing) (struct{}, error) {
	return rpc.Call[struct{}](ctx, r.client, clearCall, caller, in)
}

// AcquireJob is [domain.Service.AcquireJob].
func (r *Remote) AcquireJob(ctx context.Context, in domain.JobLease) (bool, error) {
	return rpc.CallSystem[bool](ctx, r.client, acquireJobCall, in)
}

// ReleaseJob is [domain.Service.ReleaseJob].
func (r *Remote) ReleaseJob(ctx context.Context, in domain.JobLease) (struct{}, error) {
	return rpc.CallSystem[struct{}](ctx, r.client, releaseJobCall, in)
}

// ClaimRemovals is [domain.Service.ClaimRemovals].
func (r *Remote) ClaimRemovals(ctx context.Context, in domain.RemovalClaim) ([]domain.Removal, error) {
	return rpc.CallSystem[[]domain.Removal](ctx, r.client, claimRemovalsCall, in)
}

// SettleRemovals is [domain.Service.SettleRemovals].
func (r *Remote) SettleRemovals(ctx context.Context, in domain.Settlement) (struct{}, error) {
	return rpc.CallSystem[struct{}](ctx, r.client, settleRemovalsCall, in)
}

// SetTraceProject is [domain.TraceLinks.SetTraceProject].
func (r *Remote) SetTraceProject(ctx context.Context, id string) error {
	return rpc.SystemCommand(ctx, r.client, traceProjectCall, id)
}

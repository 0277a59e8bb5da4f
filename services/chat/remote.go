package chat

import (
	"context"

	"github.com/threadkeep/threadkeep/internal/rpc"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	"github.com/threadkeep/threadkeep/services/chat/chats"
	"github.com/threadkeep/threadkeep/services/chat/domain"
	"github.com/threadkeep/threadkeep/services/chat/feed"
	"github.com/threadkeep/threadkeep/services/chat/leases"
	"github.com/threadkeep/threadkeep/services/chat/live"
	"github.com/threadkeep/threadkeep/services/chat/pins"
)

var (
	chatCalls rpc.Calls[*chats.Service]

	createChatCall   = rpc.Query(&chatCalls, "chat/createChat", (*chats.Service).CreateChat)
	getChatCall      = rpc.Query(&chatCalls, "chat/getChat", (*chats.Service).GetChat)
	listChatsCall    = rpc.Query(&chatCalls, "chat/listChats", (*chats.Service).ListChats)
	nameChatCall     = rpc.Command(&chatCalls, "chat/nameChat", (*chats.Service).NameChat)
	moveHeadCall     = rpc.Command(&chatCalls, "chat/moveHead", (*chats.Service).MoveHead)
	deleteChatCall   = rpc.Command(&chatCalls, "chat/deleteChat", (*chats.Service).DeleteChat)
	appendCall       = rpc.Query(&chatCalls, "chat/append", (*chats.Service).Append)
	listMessagesCall = rpc.Query(&chatCalls, "chat/listMessages", (*chats.Service).ListMessages)
	getMessageCall   = rpc.Query(&chatCalls, "chat/getMessage", (*chats.Service).GetMessage)
	headingsCall     = rpc.Query(&chatCalls, "chat/headings", (*chats.Service).Headings)
	recallCall       = rpc.Query(&chatCalls, "chat/recall", (*chats.Service).Recall)
	handOffCall      = rpc.Query(&chatCalls, "chat/handOff", (*chats.Service).HandOff)
	clearCall        = rpc.Command(&chatCalls, "chat/clear", (*chats.Service).Clear)
)

var (
	pinCalls rpc.Calls[*pins.Service]

	pinsCall = rpc.Query(&pinCalls, "chat/pins", (*pins.Service).Pins)
)

var (
	leaseCalls rpc.Calls[*leases.Service]

	acquireLeaseCall = rpc.Query(&leaseCalls, "chat/acquireLease", (*leases.Service).AcquireLease)
	renewLeaseCall   = rpc.Query(&leaseCalls, "chat/renewLease", (*leases.Service).RenewLease)
	releaseLeaseCall = rpc.Command(&leaseCalls, "chat/releaseLease", (*leases.Service).ReleaseLease)
	cancelTurnCall   = rpc.Query(&leaseCalls, "chat/cancelTurn", (*leases.Service).CancelTurn)
)

var (
	removalCalls rpc.Calls[*feed.Removals]

	acquireJobCall     = rpc.SystemQuery(&removalCalls, "chat/acquireJob", (*feed.Removals).AcquireJob)
	releaseJobCall     = rpc.SystemCommand(&removalCalls, "chat/releaseJob", (*feed.Removals).ReleaseJob)
	claimRemovalsCall  = rpc.SystemQuery(&removalCalls, "chat/claimRemovals", (*feed.Removals).ClaimRemovals)
	settleRemovalsCall = rpc.SystemCommand(&removalCalls, "chat/settleRemovals", (*feed.Removals).SettleRemovals)
)

var (
	scoreCalls rpc.Calls[*feed.Scores]

	claimScoresCall = rpc.SystemQuery(&scoreCalls, "chat/claimScores", (*feed.Scores).ClaimScores)
	settleScoreCall = rpc.SystemCommand(&scoreCalls, "chat/settleScore", (*feed.Scores).SettleScore)
)

var (
	linkCalls rpc.Calls[*chats.TraceLinks]

	traceProjectCall = rpc.SystemCommand(&linkCalls, "chat/setTraceProject", (*chats.TraceLinks).SetTraceProject)
)

// Remote is the part of the chat slice that other roles call.
type Remote struct {
	client *rpc.Client
}

// NewRemote takes a client of the chat role.
func NewRemote(client *rpc.Client) *Remote { return &Remote{client: client} }

// CreateChat is [chats.Service.CreateChat].
func (r *Remote) CreateChat(ctx context.Context, caller access.Caller, in domain.NewChat) (domain.OpenedChat, error) {
	return createChatCall(ctx, r.client, caller, in)
}

// GetChat is [chats.Service.GetChat].
func (r *Remote) GetChat(ctx context.Context, caller access.Caller, in domain.ChatRef) (domain.Chat, error) {
	return getChatCall(ctx, r.client, caller, in)
}

// ListChats is [chats.Service.ListChats].
func (r *Remote) ListChats(ctx context.Context, caller access.Caller, in domain.ChatQuery) (domain.ChatPage, error) {
	return listChatsCall(ctx, r.client, caller, in)
}

// NameChat is [chats.Service.NameChat].
func (r *Remote) NameChat(ctx context.Context, caller access.Caller, in domain.DerivedTitle) error {
	return nameChatCall(ctx, r.client, caller, in)
}

// MoveHead is [chats.Service.MoveHead].
func (r *Remote) MoveHead(ctx context.Context, caller access.Caller, in domain.HeadMove) error {
	return moveHeadCall(ctx, r.client, caller, in)
}

// DeleteChat is [chats.Service.DeleteChat].
func (r *Remote) DeleteChat(ctx context.Context, caller access.Caller, in domain.ChatRef) error {
	return deleteChatCall(ctx, r.client, caller, in)
}

// Append is [chats.Service.Append].
func (r *Remote) Append(ctx context.Context, caller access.Caller, in domain.Append) ([]domain.Appended, error) {
	return appendCall(ctx, r.client, caller, in)
}

// ListMessages is [chats.Service.ListMessages].
func (r *Remote) ListMessages(ctx context.Context, caller access.Caller, in domain.MessageQuery) (domain.MessagePage, error) {
	return listMessagesCall(ctx, r.client, caller, in)
}

// GetMessage is [chats.Service.GetMessage].
func (r *Remote) GetMessage(ctx context.Context, caller access.Caller, in domain.MessageRef) (domain.Message, error) {
	return getMessageCall(ctx, r.client, caller, in)
}

// Headings is [chats.Service.Headings].
func (r *Remote) Headings(ctx context.Context, caller access.Caller, in domain.HeadingQuery) ([]domain.Heading, error) {
	return headingsCall(ctx, r.client, caller, in)
}

// Recall is [chats.Service.Recall].
func (r *Remote) Recall(ctx context.Context, caller access.Caller, in []domain.Window) ([]domain.Excerpt, error) {
	return recallCall(ctx, r.client, caller, in)
}

// AcquireLease is [leases.Service.AcquireLease].
func (r *Remote) AcquireLease(ctx context.Context, caller access.Caller, in domain.ChatLease) (domain.LeaseState, error) {
	return acquireLeaseCall(ctx, r.client, caller, in)
}

// RenewLease is [leases.Service.RenewLease].
func (r *Remote) RenewLease(ctx context.Context, caller access.Caller, in domain.ChatLease) (domain.LeaseState, error) {
	return renewLeaseCall(ctx, r.client, caller, in)
}

// ReleaseLease is [leases.Service.ReleaseLease].
func (r *Remote) ReleaseLease(ctx context.Context, caller access.Caller, in domain.ChatLease) error {
	return releaseLeaseCall(ctx, r.client, caller, in)
}

// CancelTurn is [leases.Service.CancelTurn].
func (r *Remote) CancelTurn(ctx context.Context, caller access.Caller, in domain.ChatRef) (*domain.ActiveTurn, error) {
	return cancelTurnCall(ctx, r.client, caller, in)
}

// HandOff is [chats.Service.HandOff].
func (r *Remote) HandOff(ctx context.Context, caller access.Caller, in domain.Handoff) (domain.Chat, error) {
	return handOffCall(ctx, r.client, caller, in)
}

// Clear is [chats.Service.Clear].
func (r *Remote) Clear(ctx context.Context, caller access.Caller, in domain.Clearing) error {
	return clearCall(ctx, r.client, caller, in)
}

// AcquireJob is [feed.Removals.AcquireJob].
func (r *Remote) AcquireJob(ctx context.Context, in domain.JobLease) (bool, error) {
	return acquireJobCall(ctx, r.client, in)
}

// ReleaseJob is [feed.Removals.ReleaseJob].
func (r *Remote) ReleaseJob(ctx context.Context, in domain.JobLease) error {
	return releaseJobCall(ctx, r.client, in)
}

// ClaimRemovals is [feed.Removals.ClaimRemovals].
func (r *Remote) ClaimRemovals(ctx context.Context, in domain.RemovalClaim) ([]domain.Removal, error) {
	return claimRemovalsCall(ctx, r.client, in)
}

// SettleRemovals is [feed.Removals.SettleRemovals].
func (r *Remote) SettleRemovals(ctx context.Context, in domain.RemovalAck) error {
	return settleRemovalsCall(ctx, r.client, in)
}

// SetTraceProject is [chats.TraceLinks.SetTraceProject].
func (r *Remote) SetTraceProject(ctx context.Context, id string) error {
	return traceProjectCall(ctx, r.client, id)
}

var (
	stepCalls rpc.Calls[*live.Service]

	addStepsCall = rpc.Query(&stepCalls, "chat/addSteps", (*live.Service).AddSteps)
	stepsCall    = rpc.Query(&stepCalls, "chat/steps", (*live.Service).Steps)
)

// AddSteps is [live.Service.AddSteps].
func (r *Remote) AddSteps(ctx context.Context, caller access.Caller, in domain.NewSteps) (bool, error) {
	return addStepsCall(ctx, r.client, caller, in)
}

// Steps is [live.Service.Steps].
func (r *Remote) Steps(ctx context.Context, caller access.Caller, in domain.StepQuery) (domain.StepPage, error) {
	return stepsCall(ctx, r.client, caller, in)
}

// ClaimScores is [feed.Scores.ClaimScores].
func (r *Remote) ClaimScores(ctx context.Context, in domain.ScoreClaim) ([]domain.ScoreTask, error) {
	return claimScoresCall(ctx, r.client, in)
}

// SettleScore is [feed.Scores.SettleScore].
func (r *Remote) SettleScore(ctx context.Context, in domain.ScoreTask) error {
	return settleScoreCall(ctx, r.client, in)
}

// Pins is [pins.Service.Pins].
func (r *Remote) Pins(ctx context.Context, caller access.Caller, in domain.ChatRef) ([]domain.Pin, error) {
	return pinsCall(ctx, r.client, caller, in)
}

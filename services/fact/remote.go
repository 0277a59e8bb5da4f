package fact

import (
	"context"

	"github.com/threadkeep/threadkeep/internal/rpc"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	chat "github.com/threadkeep/threadkeep/services/chat/domain"
	"github.com/threadkeep/threadkeep/services/fact/domain"
	"github.com/threadkeep/threadkeep/services/fact/entities"
	"github.com/threadkeep/threadkeep/services/fact/facts"
	"github.com/threadkeep/threadkeep/services/fact/learning"
)

var (
	factCalls rpc.Calls[*facts.Service]

	statsCall      = rpc.Query(&factCalls, "fact/stats", (*facts.Service).Stats)
	activeCall     = rpc.Query(&factCalls, "fact/active", (*facts.Service).Active)
	blockFactsCall = rpc.Query(&factCalls, "fact/blockFacts", (*facts.Service).BlockFacts)
)

var (
	learningCalls rpc.Calls[*learning.Service]

	retainCall           = rpc.Query(&learningCalls, "fact/retain", (*learning.Service).Retain)
	forgetCall           = rpc.Query(&learningCalls, "fact/forget", (*learning.Service).Forget)
	extractedThroughCall = rpc.Query(&learningCalls, "fact/extractedThrough", (*learning.Service).ExtractedThrough)
	knownFactsCall       = rpc.Query(&learningCalls, "fact/knownFacts", (*learning.Service).KnownFacts)
	storeExtractedCall   = rpc.Query(&learningCalls, "fact/storeExtracted", (*learning.Service).StoreExtracted)
)

var (
	entityCalls rpc.Calls[*entities.Service]

	walkCall          = rpc.Query(&entityCalls, "fact/walk", (*entities.Service).Walk)
	nearCall          = rpc.Query(&entityCalls, "fact/near", (*entities.Service).Near)
	countEntitiesCall = rpc.Query(&entityCalls, "fact/countEntities", (*entities.Service).CountEntities)
)

// Remote is the part of the slice's services that other roles call.
type Remote struct {
	client *rpc.Client
}

// NewRemote takes a client of the chat role.
func NewRemote(client *rpc.Client) *Remote { return &Remote{client: client} }

// Stats is [facts.Service.Stats].
func (r *Remote) Stats(ctx context.Context, caller access.Caller, in access.Filter) ([]domain.BankStats, error) {
	return statsCall(ctx, r.client, caller, in)
}

// Active is [facts.Service.Active].
func (r *Remote) Active(ctx context.Context, caller access.Caller, ids []string) ([]domain.Fact, error) {
	return activeCall(ctx, r.client, caller, ids)
}

// BlockFacts is [facts.Service.BlockFacts].
func (r *Remote) BlockFacts(ctx context.Context, caller access.Caller, in domain.BlockQuery) (domain.BlockFacts, error) {
	return blockFactsCall(ctx, r.client, caller, in)
}

// Retain is [learning.Service.Retain].
func (r *Remote) Retain(ctx context.Context, caller access.Caller, in domain.RetainInput) (domain.WriteResult, error) {
	return retainCall(ctx, r.client, caller, in)
}

// Forget is [learning.Service.Forget].
func (r *Remote) Forget(ctx context.Context, caller access.Caller, in domain.ForgetInput) (domain.ForgetResult, error) {
	return forgetCall(ctx, r.client, caller, in)
}

// ExtractedThrough is [learning.Service.ExtractedThrough].
func (r *Remote) ExtractedThrough(ctx context.Context, caller access.Caller, in chat.ChatRef) (int64, error) {
	return extractedThroughCall(ctx, r.client, caller, in)
}

// KnownFacts is [learning.Service.KnownFacts].
func (r *Remote) KnownFacts(ctx context.Context, caller access.Caller, in domain.KnownFactsQuery) ([]domain.Fact, error) {
	return knownFactsCall(ctx, r.client, caller, in)
}

// StoreExtracted is [learning.Service.StoreExtracted].
func (r *Remote) StoreExtracted(ctx context.Context, caller access.Caller, in domain.ExtractedFacts) ([]domain.ProposalResult, error) {
	return storeExtractedCall(ctx, r.client, caller, in)
}

// Walk is [entities.Service.Walk].
func (r *Remote) Walk(ctx context.Context, caller access.Caller, in domain.Walk) (domain.Neighbourhood, error) {
	return walkCall(ctx, r.client, caller, in)
}

// Near is [entities.Service.Near].
func (r *Remote) Near(ctx context.Context, caller access.Caller, in domain.NearQuery) ([]domain.Fact, error) {
	return nearCall(ctx, r.client, caller, in)
}

// CountEntities is [entities.Service.CountEntities].
func (r *Remote) CountEntities(ctx context.Context, caller access.Caller, in access.Filter) (domain.EntityCounts, error) {
	return countEntitiesCall(ctx, r.client, caller, in)
}

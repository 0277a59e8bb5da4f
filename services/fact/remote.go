package fact

import (
	"context"

	"github.com/threadkeep/threadkeep/internal/rpc"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	chat "github.com/threadkeep/threadkeep/services/chat/domain"
	"github.com/threadkeep/threadkeep/services/fact/domain"
	"github.com/threadkeep/threadkeep/services/fact/facts"
	"github.com/threadkeep/threadkeep/services/fact/learning"
)

const (
	statsCall            = "fact/stats"
	blockFactsCall       = "fact/blockFacts"
	retainCall           = "fact/retain"
	forgetCall           = "fact/forget"
	extractedThroughCall = "fact/extractedThrough"
	knownFactsCall       = "fact/knownFacts"
	storeExtractedCall   = "fact/storeExtracted"
)

func serveInternal(server *rpc.Server, reader *facts.Service, learner *learning.Service) {
	rpc.Handle(server, statsCall, reader.Stats)
	rpc.Handle(server, blockFactsCall, reader.BlockFacts)
	rpc.Handle(server, retainCall, learner.Retain)
	rpc.Handle(server, forgetCall, learner.Forget)
	rpc.Handle(server, extractedThroughCall, learner.ExtractedThrough)
	rpc.Handle(server, knownFactsCall, learner.KnownFacts)
	rpc.Handle(server, storeExtractedCall, learner.StoreExtracted)
}

// Remote is the part of [facts.Service] and [learning.Service] that other roles call.
type Remote struct {
	client *rpc.Client
}

// NewRemote takes a client of the chat role.
func NewRemote(client *rpc.Client) *Remote { return &Remote{client: client} }

// Stats is [facts.Service.Stats].
func (r *Remote) Stats(ctx context.Context, caller access.Caller, in access.Filter) ([]domain.BankStats, error) {
	return rpc.Call[[]domain.BankStats](ctx, r.client, statsCall, caller, in)
}

// BlockFacts is [facts.Service.BlockFacts].
func (r *Remote) BlockFacts(ctx context.Context, caller access.Caller, in domain.BlockQuery) (domain.BlockFacts, error) {
	return rpc.Call[domain.BlockFacts](ctx, r.client, blockFactsCall, caller, in)
}

// Retain is [learning.Service.Retain].
func (r *Remote) Retain(ctx context.Context, caller access.Caller, in domain.RetainInput) (domain.WriteResult, error) {
	return rpc.Call[domain.WriteResult](ctx, r.client, retainCall, caller, in)
}

// Forget is [learning.Service.Forget].
func (r *Remote) Forget(ctx context.Context, caller access.Caller, in domain.ForgetInput) (domain.ForgetResult, error) {
	return rpc.Call[domain.ForgetResult](ctx, r.client, forgetCall, caller, in)
}

// ExtractedThrough is [learning.Service.ExtractedThrough].
func (r *Remote) ExtractedThrough(ctx context.Context, caller access.Caller, in chat.ChatRef) (int64, error) {
	return rpc.Call[int64](ctx, r.client, extractedThroughCall, caller, in)
}

// KnownFacts is [learning.Service.KnownFacts].
func (r *Remote) KnownFacts(ctx context.Context, caller access.Caller, in domain.KnownFactsQuery) ([]domain.Fact, error) {
	return rpc.Call[[]domain.Fact](ctx, r.client, knownFactsCall, caller, in)
}

// StoreExtracted is [learning.Service.StoreExtracted].
func (r *Remote) StoreExtracted(ctx context.Context, caller access.Caller, in domain.ExtractedFacts) ([]domain.ProposalResult, error) {
	return rpc.Call[[]domain.ProposalResult](ctx, r.client, storeExtractedCall, caller, in)
}

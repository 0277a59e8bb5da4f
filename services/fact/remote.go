package fact

import (
	"context"

	"github.com/threadkeep/threadkeep/internal/rpc"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	chat "github.com/threadkeep/threadkeep/services/chat/domain"
	"github.com/threadkeep/threadkeep/services/fact/domain"
)

const (
	statsCall            = "fact/stats"
	briefCall            = "fact/brief"
	retainCall           = "fact/retain"
	forgetCall           = "fact/forget"
	extractedThroughCall = "fact/extractedThrough"
	relatedCall          = "fact/related"
	learnCall            = "fact/learn"
)

func serveInternal(server *rpc.Server, facts *domain.Service) {
	rpc.Handle(server, statsCall, facts.Stats)
	rpc.Handle(server, briefCall, facts.Brief)
	rpc.Handle(server, retainCall, facts.Retain)
	rpc.Handle(server, forgetCall, facts.Forget)
	rpc.Handle(server, extractedThroughCall, facts.ExtractedThrough)
	rpc.Handle(server, relatedCall, facts.Related)
	rpc.Handle(server, learnCall, facts.Learn)
}

// Remote is the part of [domain.Service] that other roles call.
type Remote struct {
	client *rpc.Client
}

// NewRemote takes a client of the chat role.
func NewRemote(client *rpc.Client) *Remote { return &Remote{client: client} }

// Stats is [domain.Service.Stats].
func (r *Remote) Stats(ctx context.Context, caller access.Caller, in access.Filter) ([]domain.BankStats, error) {
	return rpc.Call[[]domain.BankStats](ctx, r.client, statsCall, caller, in)
}

// Brief is [domain.Service.Brief].
func (r *Remote) Brief(ctx context.Context, caller access.Caller, in domain.BriefingQuery) (domain.Briefing, error) {
	return rpc.Call[domain.Briefing](ctx, r.client, briefCall, caller, in)
}

// Retain is [domain.Service.Retain].
func (r *Remote) Retain(ctx context.Context, caller access.Caller, in domain.Retention) (domain.Written, error) {
	return rpc.Call[domain.Written](ctx, r.client, retainCall, caller, in)
}

// Forget is [domain.Service.Forget].
func (r *Remote) Forget(ctx context.Context, caller access.Caller, in domain.Forgetting) (domain.Forgotten, error) {
	return rpc.Call[domain.Forgotten](ctx, r.client, forgetCall, caller, in)
}

// ExtractedThrough is [domain.Service.ExtractedThrough].
func (r *Remote) ExtractedThrough(ctx context.Context, caller access.Caller, in chat.ChatRef) (int64, error) {
	return rpc.Call[int64](ctx, r.client, extractedThroughCall, caller, in)
}

// Related is [domain.Service.Related].
func (r *Remote) Related(ctx context.Context, caller access.Caller, in domain.Acquaintance) ([]domain.Fact, error) {
	return rpc.Call[[]domain.Fact](ctx, r.client, relatedCall, caller, in)
}

// Learn is [domain.Service.Learn].
func (r *Remote) Learn(ctx context.Context, caller access.Caller, in domain.Lesson) ([]domain.Outcome, error) {
	return rpc.Call[[]domain.Outcome](ctx, r.client, learnCall, caller, in)
}

// Package llm gets a completion from a language model. It chooses the model, retries,
// falls back to other models, and stops a reply that stalls or repeats itself.
package llm

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/threadkeep/threadkeep/internal/apperr"
	"github.com/threadkeep/threadkeep/internal/wait"
	"github.com/threadkeep/threadkeep/services/orchestrator/domain"
)

const (
	firstBackoff = 250 * time.Millisecond
	// maxRetryWait is the longest Retry-After worth keeping a user waiting for.
	// Past it the next model is tried.
	maxRetryWait = 30 * time.Second
	// maxRefits bounds how often a prompt is shortened for one model.
	maxRefits = 5
	// maxOutputCuts bounds how often the reply's room is halved for a prompt that cannot be shortened.
	maxOutputCuts = 2
)

// RetryPolicy says how often [Models] tries each model, and how long it waits.
type RetryPolicy struct {
	Retries int
	// StallTimeout is the longest silence that a stream may keep.
	StallTimeout time.Duration
}

// Models makes traced completions, with retries and then the fallback chain.
type Models struct {
	config  Config
	policy  RetryPolicy
	metrics domain.IMetricsGateway
	log     *slog.Logger
	// thinksUntagged holds the models whose last reply began with thinking that had no opening tag.
	thinksUntagged sync.Map
	// refusals holds the optional parts of a request that a model is known to refuse.
	refusals sync.Map
}

// NewModels returns the configured models.
func NewModels(config Config, policy RetryPolicy, metrics domain.IMetricsGateway, log *slog.Logger) *Models {
	config.windows = new(sync.Map)
	return &Models{config: config, policy: policy, metrics: metrics, log: log}
}

// Complete answers a request that no user is watching, so a reply that breaks
// off is asked for again. Each attempt is a child of span. The caller keeps the
// request within the first model's window.
func (m *Models) Complete(ctx context.Context, span domain.ISpan, chain []domain.Profile, request domain.Request) (domain.Completion, error) {
	answer, err := m.Generate(ctx, span, Generation{
		Chain:   chain,
		Request: func(domain.Profile) (domain.Request, error) { return request, nil },
	})
	return answer.Completion, err
}

// HasProvider reports whether any model could be asked. The built-in responder does not count as one.
func (m *Models) HasProvider() bool {
	return m.config.Gateways[domain.ProviderAnthropic] != nil || m.config.Gateways[domain.ProviderOpenAI] != nil
}

// Check asks each provider in the default chain whether it answers. An
// installation with no model at all passes, since it may be meant only as a store.
func (m *Models) Check(ctx context.Context) error {
	if !m.HasProvider() {
		return nil
	}
	chain, err := m.Chain("")
	if err != nil {
		return err
	}
	var failures []error
	for _, model := range chain {
		if err := m.config.Gateways[model.Provider].Check(ctx); err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", model.Model, err))
		}
	}
	return errors.Join(failures...)
}

// Generation is one completion to be had from some model of a chain.
type Generation struct {
	Chain []domain.Profile
	// Request builds the prompt for a model, whose windows differ.
	Request func(domain.Profile) (domain.Request, error)
	// Refits says that Request follows a change in the profile: a smaller window, or no tools.
	Refits bool
	// MayBeEmpty says that the model has already replied, and need add nothing.
	MayBeEmpty bool
	// WantedRepeats is how often the user may have asked for a text to be written; see [LargestCount].
	WantedRepeats int
	// OnText, if set, shows text to a user, after which there is no second attempt.
	OnText func(string)
	// OnReasoning, if set, gets what the provider shows of the model's reasoning.
	OnReasoning func(string)
}

// Answer is the last attempt at a [Generation], whether or not it succeeded.
type Answer struct {
	domain.Completion

	// Chain starts with the model that was asked.
	Chain []domain.Profile
	// Degraded names what the request had to do without.
	Degraded domain.Degraded
	// shown says that a user has seen some of the text.
	shown bool
}

// Generate tries each model of the chain in turn. Its error is the cause of ctx's end, or one fit for a client.
func (m *Models) Generate(ctx context.Context, span domain.ISpan, g Generation) (Answer, error) {
	var last Answer
	var firstErr error
	for i := range g.Chain {
		var err error
		last, err = m.retryModel(ctx, span, g, g.Chain[i])
		last.Chain = append(last.Chain, g.Chain[i+1:]...)
		switch {
		case err == nil:
			return last, nil
		case ctx.Err() != nil:
			return last, context.Cause(ctx)
		case last.shown:
			return last, PublicError(err)
		case firstErr == nil:
			firstErr = err
		}
	}
	return last, PublicError(firstErr)
}

// retryModel tries one model until it answers or is no longer worth trying.
func (m *Models) retryModel(ctx context.Context, span domain.ISpan, g Generation, model domain.Profile) (Answer, error) {
	retries, refits := 0, 0
	var refused []*optional
	for {
		last := Answer{Chain: []domain.Profile{model}}
		request, err := g.Request(model)
		if err != nil {
			return last, err
		}
		last.Degraded = m.withoutRefused(&request, model.Model, refused)
		last.Completion, err = m.attempt(ctx, span, model, request, g)
		last.shown = g.OnText != nil && last.Text != ""
		failure, failed := errors.AsType[*domain.ModelError](err)
		if !failed || last.shown {
			return last, err
		}
		switch part := m.refusedPart(request, model.Model, failure); {
		case part != nil:
			refused = append(refused, part)
		case failure.Window > 0:
			m.config.windows.Store(model.Model, reportedWindow{tokens: failure.Window, at: time.Now()})
			fitted := m.config.profile(model.Model)
			model.ContextTokens, model.MaxOutputTokens = fitted.ContextTokens, fitted.MaxOutputTokens
			if !g.Refits && request.Tokens() > model.PromptTokens() {
				return last, err // A job's next attempt writes a prompt that fits.
			}
		case failure.Fault == domain.FaultOverflow && g.Refits && refits < maxRefits:
			// The window is smaller than its profile says, or our estimate was low.
			shorter := request.Tokens() * 2 / min(3+refits, 4)
			refits++
			model.MaxOutputTokens = min(model.MaxOutputTokens, shorter/2)
			model.ContextTokens = shorter + model.MaxOutputTokens
		case failure.Fault == domain.FaultOverflow && !g.Refits && refits < maxOutputCuts:
			// A job's prompt is small, but vLLM counts the room for the reply as well.
			refits++
			model.MaxOutputTokens = max(model.MaxOutputTokens/2, 1)
		case failure.Fault == domain.FaultNoTools && g.Refits && !model.NoTools:
			model.NoTools = true
		case failure.Fault == domain.FaultTransient && retries < m.policy.Retries && failure.RetryAfter <= maxRetryWait:
			if err := wait.For(ctx, max(failure.RetryAfter, backoff(retries))); err != nil {
				return last, err
			}
			retries++
		default:
			return last, err
		}
	}
}

// backoff doubles with each retry, and is jittered so that turns that failed
// together do not come back together.
func backoff(retries int) time.Duration {
	ceiling := min(firstBackoff<<retries, maxRetryWait)
	return ceiling/2 + rand.N(ceiling/2) //nolint:gosec // Jitter is no secret.
}

// PublicError turns a *domain.ModelError into an error that a client may see.
func PublicError(err error) error {
	failure, ok := errors.AsType[*domain.ModelError](err)
	if !ok {
		return err
	}
	var public *apperr.Error
	switch failure.Fault {
	case domain.FaultRunaway:
		public = domain.ErrModelRunaway
	case domain.FaultOverflow:
		public = domain.ErrContextOverflow
	case domain.FaultRejected, domain.FaultNoTools:
		public = domain.ErrModelUnavailable.Saying("The model's provider refused the request: %s.", failure.Reason)
	case domain.FaultTransient, domain.FaultStalled:
		public = domain.ErrModelUnavailable
	}
	public = public.Wrap(failure)
	public.RetryAfter = failure.RetryAfter
	return public
}

// UnusableAnswer reports whether the same request would only be paid for again, with the same result.
func UnusableAnswer(err error) bool {
	return slices.ContainsFunc([]error{domain.ErrUnusableAnswer, ErrOutputLimit, errDeclined, domain.ErrModelRunaway, domain.ErrContextOverflow},
		func(kind error) bool { return errors.Is(err, kind) })
}

package domain

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/threadkeep/threadkeep/internal/apperr"
	"github.com/threadkeep/threadkeep/internal/wait"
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

// Patience is how hard [Models] tries each model.
type Patience struct {
	Retries int
	// StallTimeout is the longest silence that a stream may keep.
	StallTimeout time.Duration
}

// Models makes traced completions, with retries and then the fallback chain.
type Models struct {
	catalog  Catalog
	patience Patience
	metrics  IMetricsGateway
	log      *slog.Logger
	// thinksUntagged holds the models whose last reply began with thinking that had no opening tag.
	thinksUntagged sync.Map
}

// NewModels returns the models of a catalog.
func NewModels(catalog Catalog, patience Patience, metrics IMetricsGateway, log *slog.Logger) *Models {
	catalog.windows = new(sync.Map)
	return &Models{catalog: catalog, patience: patience, metrics: metrics, log: log}
}

// Default returns the model that [Models.Complete] tries first, or [ErrNoModel].
// The built-in responder does not count as one.
func (m *Models) Default() (Profile, error) {
	chain, err := m.catalog.chain("")
	if err != nil {
		return Profile{}, err
	}
	return chain[0], nil
}

// Complete answers a request that no user is watching, so a reply that breaks
// off is asked for again. Each attempt is a child of span. The caller keeps the
// request within the default model's window.
func (m *Models) Complete(ctx context.Context, span ISpan, request Request) (Completion, error) {
	chain, err := m.catalog.chain("")
	if err != nil {
		return Completion{}, err
	}
	answer, err := m.generate(ctx, span, generation{
		chain:   chain,
		request: func(Profile) (Request, error) { return request, nil },
	})
	return answer.Completion, err
}

// Check asks each provider in the default chain whether it answers. An
// installation with no model at all passes, since it may be meant only as a store.
func (m *Models) Check(ctx context.Context) error {
	if m.catalog.Gateways[ProviderAnthropic] == nil && m.catalog.Gateways[ProviderOpenAI] == nil {
		return nil
	}
	chain, err := m.catalog.chain("")
	if err != nil {
		return err
	}
	var failures []error
	for _, model := range chain {
		if err := m.catalog.Gateways[model.Provider].Check(ctx); err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", model.Model, err))
		}
	}
	return errors.Join(failures...)
}

// generation is one completion to be had from some model of a chain.
type generation struct {
	chain []Profile
	// request builds the prompt for a model, whose windows differ.
	request func(Profile) (Request, error)
	// refits says that request follows a change in the profile: a smaller window, or no tools.
	refits bool
	// mayBeEmpty says that the model has already replied, and need add nothing.
	mayBeEmpty bool
	// wantedRepeats is how often the user may have asked for a passage to be written.
	wantedRepeats int
	// onText, if set, shows text to a user, after which there is no second attempt.
	onText func(string)
}

// answer is the last attempt at a generation, whether or not it succeeded.
type answer struct {
	Completion

	// chain starts with the model that was asked.
	chain []Profile
	// shown says that a user has seen some of the text.
	shown bool
}

// generate returns the cause of ctx's end, or an error fit for a client.
func (m *Models) generate(ctx context.Context, span ISpan, g generation) (answer, error) {
	var last answer
	var firstErr error
	for i := range g.chain {
		var err error
		last, err = m.insist(ctx, span, g, g.chain[i])
		last.chain = append(last.chain, g.chain[i+1:]...)
		switch {
		case err == nil:
			return last, nil
		case ctx.Err() != nil:
			return last, context.Cause(ctx)
		case last.shown:
			return last, publicError(err)
		case firstErr == nil:
			firstErr = err
		}
	}
	return last, publicError(firstErr)
}

// insist tries one model until it answers or is no longer worth trying.
func (m *Models) insist(ctx context.Context, span ISpan, g generation, model Profile) (answer, error) {
	retries, refits := 0, 0
	for {
		last := answer{chain: []Profile{model}}
		request, err := g.request(model)
		if err != nil {
			return last, err
		}
		last.Completion, err = m.attempt(ctx, span, model, request, g)
		last.shown = g.onText != nil && last.Text != ""
		failure, failed := errors.AsType[*ModelError](err)
		if !failed || last.shown {
			return last, err
		}
		switch {
		case failure.Window > 0:
			m.catalog.windows.Store(model.Model, reportedWindow{tokens: failure.Window, at: time.Now()})
			fitted := m.catalog.profile(model.Model)
			model.ContextTokens, model.MaxOutputTokens = fitted.ContextTokens, fitted.MaxOutputTokens
			if !g.refits && request.tokens() > model.promptTokens() {
				return last, err // A job's next attempt writes a prompt that fits.
			}
		case failure.Fault == FaultOverflow && g.refits && refits < maxRefits:
			// The window is smaller than its profile says, or our estimate was low.
			shorter := request.tokens() * 2 / min(3+refits, 4)
			refits++
			model.MaxOutputTokens = min(model.MaxOutputTokens, shorter/2)
			model.ContextTokens = shorter + model.MaxOutputTokens
		case failure.Fault == FaultOverflow && !g.refits && refits < maxOutputCuts:
			// A job's prompt is small, but vLLM counts the room for the reply as well.
			refits++
			model.MaxOutputTokens = max(model.MaxOutputTokens/2, 1)
		case failure.Fault == FaultNoTools && g.refits && !model.NoTools:
			model.NoTools = true
		case failure.Fault == FaultTransient && retries < m.patience.Retries && failure.RetryAfter <= maxRetryWait:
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

func publicError(err error) error {
	failure, ok := errors.AsType[*ModelError](err)
	if !ok {
		return err
	}
	var public *apperr.Error
	switch failure.Fault {
	case FaultRunaway:
		public = ErrModelRunaway
	case FaultOverflow:
		public = ErrContextOverflow
	case FaultRejected, FaultNoTools:
		public = ErrModelUnavailable.Saying("The model's provider refused the request: %s.", failure.Reason)
	case FaultTransient, FaultStalled:
		public = ErrModelUnavailable
	}
	public = public.Wrap(failure)
	public.RetryAfter = failure.RetryAfter
	return public
}

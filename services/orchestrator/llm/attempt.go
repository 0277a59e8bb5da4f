package llm

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/threadkeep/threadkeep/internal/cleantext"
	"github.com/threadkeep/threadkeep/internal/tokens"
	"github.com/threadkeep/threadkeep/services/orchestrator/domain"
	"github.com/threadkeep/threadkeep/services/orchestrator/usage"
)

var (
	errStalled   = &domain.ModelError{Fault: domain.FaultStalled, Reason: "the stream went silent"}
	errRunaway   = &domain.ModelError{Fault: domain.FaultRunaway, Reason: "the reply would not end"}
	errNoContent = &domain.ModelError{Fault: domain.FaultTransient, Reason: "the reply was empty"}
	errDeclined  = &domain.ModelError{Fault: domain.FaultRejected, Reason: "the model declined to answer"}
	// ErrOutputLimit is a reply that the output limit cut before it was of any use.
	ErrOutputLimit = &domain.ModelError{Fault: domain.FaultRejected, Reason: "the model reached its output limit before it answered"}
)

// attempt calls a model once, under the guards against silence and repetition.
// After a failure the completion holds the text that arrived before it.
func (m *Models) attempt(ctx context.Context, parent domain.ISpan, model domain.Profile, request domain.Request, g Generation) (domain.Completion, error) {
	if request.MaxOutputTokens == 0 || request.MaxOutputTokens > model.MaxOutputTokens {
		request.MaxOutputTokens = model.MaxOutputTokens
	}
	span := parent.Child(domain.SpanStart{Kind: domain.SpanGeneration, Name: "generation", Model: model.Model, Request: &request})
	started := time.Now()

	reply := replyBuffer{wanted: g.WantedRepeats}
	completion, err := m.stream(ctx, model, request, &reply, g)
	if err == nil && completion.Text == "" && len(completion.Calls) == 0 && !g.MayBeEmpty {
		err = emptyReply(completion.Finish)
	}
	if completion.Usage == (domain.Usage{}) && (err == nil || completion.Text != "") {
		// A broken stream loses its counts and some servers send none, but the tokens were spent.
		completion.Usage = domain.Usage{InputTokens: request.Tokens(), OutputTokens: tokens.Estimate(completion.Text)}
		for _, call := range completion.Calls {
			completion.Usage.OutputTokens += call.Tokens()
		}
	}
	if err != nil && completion.Usage.OutputTokens <= 1 {
		// Anthropic reports the input at the start of a stream, and the output only at its end.
		completion.Usage.OutputTokens = max(completion.Usage.OutputTokens, tokens.Estimate(completion.Text))
	}
	if model.Provider != domain.ProviderBuiltin {
		usage.AddCall(ctx, model.Model, completion.Usage)
	}

	result := domain.SpanResult{Output: spanOutput(completion), Usage: completion.Usage, FirstTokenAt: reply.firstAt}
	outcome := domain.OutcomeOK
	if failure, failed := errors.AsType[*domain.ModelError](err); failed {
		result.Err, outcome = err, domain.Outcome(failure.Fault)
		m.log.WarnContext(ctx, "model call failed", "model", model.String(), "error", err)
	} else if err != nil {
		result.Cancelled, outcome = true, domain.OutcomeCancelled
	}
	span.End(result)
	label := m.config.label(model.Model)
	m.metrics.ModelCalled(label, outcome, completion.Usage)
	if !reply.firstAt.IsZero() {
		m.metrics.FirstToken(label, reply.firstAt.Sub(started))
	}
	return completion, err
}

// stream gathers one call's text in reply, and passes what may be shown to the generation's readers.
func (m *Models) stream(ctx context.Context, model domain.Profile, request domain.Request, reply *replyBuffer, g Generation) (domain.Completion, error) {
	guarded, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	silence := time.AfterFunc(m.policy.StallTimeout, func() { stop(errStalled) })
	defer silence.Stop()

	show := func(text string) {
		if text != "" && g.OnText != nil {
			g.OnText(text)
		}
	}
	if _, reply.presumed = m.thinksUntagged.Load(model.Model); reply.presumed {
		reply.closing = closeThink
	}
	completion, err := m.config.Gateways[model.Provider].Generate(guarded, model, request, func(delta domain.Delta) {
		silence.Reset(m.policy.StallTimeout)
		if delta.Reasoning != "" && g.OnReasoning != nil {
			g.OnReasoning(cleantext.String(delta.Reasoning))
		}
		if delta.Text == "" || guarded.Err() != nil {
			return
		}
		if show(reply.add(cleantext.String(delta.Text))); reply.ranAway() {
			stop(errRunaway)
		}
	})
	// A server that lingers after its finish reason has still answered.
	if cause := context.Cause(guarded); cause != nil && (err != nil || !errors.Is(cause, errStalled)) {
		err = cause
	}
	switch {
	case err != nil:
	case completion.Finish == domain.FinishStop:
		if show(reply.end()); reply.untagged {
			m.thinksUntagged.Store(model.Model, true)
		} else if reply.presumed {
			m.thinksUntagged.Delete(model.Model)
		}
	case completion.Finish == domain.FinishLength && reply.repeats(repeatWindow, 0):
		err = errRunaway
	}
	completion.Text = string(reply.text)
	return completion, err
}

func emptyReply(finish domain.Finish) error {
	switch finish {
	case domain.FinishRefusal:
		return errDeclined
	case domain.FinishLength:
		return ErrOutputLimit
	default:
		return errNoContent
	}
}

// spanOutput is the completion as a span's output.
func spanOutput(c domain.Completion) string {
	if len(c.Calls) == 0 {
		return c.Text
	}
	encoded, _ := json.Marshal(c) // It holds only strings.
	return string(encoded)
}

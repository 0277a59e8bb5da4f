package domain

import (
	"context"
	"errors"
	"time"

	"github.com/threadkeep/threadkeep/internal/cleantext"
	"github.com/threadkeep/threadkeep/internal/tokens"
)

var (
	errStalled     = &ModelError{Fault: FaultStalled, Reason: "the stream went silent"}
	errRunaway     = &ModelError{Fault: FaultRunaway, Reason: "the reply would not end"}
	errNoContent   = &ModelError{Fault: FaultTransient, Reason: "the reply was empty"}
	errDeclined    = &ModelError{Fault: FaultRejected, Reason: "the model declined to answer"}
	errOutputLimit = &ModelError{Fault: FaultRejected, Reason: "the model reached its output limit before it answered"}
)

// attempt calls a model once, under the guards against silence and repetition.
// After a failure the completion holds the text that arrived before it.
func (m *Models) attempt(ctx context.Context, parent ISpan, model Profile, request Request, g generation) (Completion, error) {
	if request.MaxOutputTokens == 0 || request.MaxOutputTokens > model.MaxOutputTokens {
		request.MaxOutputTokens = model.MaxOutputTokens
	}
	span := parent.Child(SpanStart{Kind: SpanGeneration, Name: "generation", Model: model.Model, Request: &request})
	started := time.Now()

	reply := transcript{wanted: g.wantedRepeats}
	completion, err := m.stream(ctx, model, request, &reply, g.onText)
	if err == nil && completion.Text == "" && len(completion.Calls) == 0 && !g.mayBeEmpty {
		err = emptyReply(completion.Finish)
	}
	if completion.Usage == (Usage{}) && (err == nil || completion.Text != "") {
		// A broken stream loses its counts and some servers send none, but the tokens were spent.
		completion.Usage = Usage{InputTokens: request.tokens(), OutputTokens: tokens.Estimate(completion.Text) + PromptMessage{Calls: completion.Calls}.tokens()}
	}

	result := SpanResult{Output: completion.traced(), Usage: completion.Usage, FirstTokenAt: reply.firstAt}
	outcome := OutcomeOK
	if failure, failed := errors.AsType[*ModelError](err); failed {
		result.Err, outcome = err, Outcome(failure.Fault)
		m.log.WarnContext(ctx, "model call failed", "model", model.String(), "error", err)
	} else if err != nil {
		result.Cancelled, outcome = true, OutcomeCancelled
	}
	span.End(result)
	label := m.catalog.label(model.Model)
	m.metrics.ModelCalled(label, outcome, completion.Usage)
	if !reply.firstAt.IsZero() {
		m.metrics.FirstToken(label, reply.firstAt.Sub(started))
	}
	return completion, err
}

// stream gathers one call's text in reply, and passes what may be shown to onText, if that is set.
func (m *Models) stream(ctx context.Context, model Profile, request Request, reply *transcript, onText func(string)) (Completion, error) {
	guarded, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	silence := time.AfterFunc(m.patience.StallTimeout, func() { stop(errStalled) })
	defer silence.Stop()

	show := func(text string) {
		if text != "" && onText != nil {
			onText(text)
		}
	}
	if _, reply.presumed = m.thinksUntagged.Load(model.Model); reply.presumed {
		reply.closing = closeThink
	}
	completion, err := m.catalog.Gateways[model.Provider].Generate(guarded, model, request, func(text string) {
		silence.Reset(m.patience.StallTimeout)
		if text == "" || guarded.Err() != nil {
			return
		}
		if show(reply.add(cleantext.String(text))); reply.ranAway() {
			stop(errRunaway)
		}
	})
	// A server that lingers after its finish reason has still answered.
	if cause := context.Cause(guarded); cause != nil && (err != nil || !errors.Is(cause, errStalled)) {
		err = cause
	}
	switch {
	case err != nil:
	case completion.Finish == FinishStop:
		if show(reply.end()); reply.untagged {
			m.thinksUntagged.Store(model.Model, true)
		} else if reply.presumed {
			m.thinksUntagged.Delete(model.Model)
		}
	case completion.Finish == FinishLength && reply.repeats(repeatWindow, 0):
		err = errRunaway
	}
	completion.Text = string(reply.text)
	return completion, err
}

func emptyReply(finish Finish) error {
	switch finish {
	case FinishRefusal:
		return errDeclined
	case FinishLength:
		return errOutputLimit
	default:
		return errNoContent
	}
}

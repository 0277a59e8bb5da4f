package domain

import (
	"bytes"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/threadkeep/threadkeep/pkg/cleantext"
	"github.com/threadkeep/threadkeep/pkg/tokens"
)

const (
	// A reply has run away when its last repeatWindow bytes are one passage of at
	// most maxRepeatPeriod bytes over and over. Tables and refrains vary sooner.
	repeatWindow    = 3000
	maxRepeatPeriod = 500
	repeatCheckStep = 256
	// maxReplyBytes stops a server that ignores the output limit well before
	// the reply is too long to store.
	maxReplyBytes = 512 << 10
)

var (
	errStalled   = &ModelError{Fault: FaultStalled, Reason: "the stream went silent"}
	errRunaway   = &ModelError{Fault: FaultRunaway, Reason: "the reply would not end"}
	errNoContent = &ModelError{Fault: FaultTransient, Reason: "the reply was empty"}
)

// attempt calls a model once, under the guards against silence and repetition.
// After a failure the completion holds the text that arrived before it.
func (m *Models) attempt(ctx context.Context, parent ISpan, model Profile, request Request, g generation) (Completion, error) {
	if request.MaxOutputTokens == 0 || request.MaxOutputTokens > model.MaxOutputTokens {
		request.MaxOutputTokens = model.MaxOutputTokens
	}
	span := parent.Child(SpanStart{Kind: SpanGeneration, Name: "generation", Model: model.Model, Request: &request})
	started := time.Now()

	guarded, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	silence := time.AfterFunc(m.patience.StallTimeout, func() { stop(errStalled) })
	defer silence.Stop()

	var reply transcript
	completion, err := m.catalog.Gateways[model.Provider].Generate(guarded, model, request, func(text string) {
		silence.Reset(m.patience.StallTimeout)
		if text == "" || guarded.Err() != nil {
			return
		}
		if text = reply.add(cleantext.String(text)); text != "" && g.onText != nil {
			g.onText(text)
		}
		if reply.ranAway() {
			stop(errRunaway)
		}
	})
	completion.Text = string(reply.text)
	// A server that lingers after its finish reason has still answered.
	if cause := context.Cause(guarded); cause != nil && (err != nil || !errors.Is(cause, errStalled)) {
		err = cause
	}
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

func emptyReply(finish Finish) error {
	switch finish {
	case FinishRefusal:
		return &ModelError{Fault: FaultRejected, Reason: "the model declined to answer"}
	case FinishLength:
		return &ModelError{Fault: FaultRejected, Reason: "the model reached its output limit before it answered"}
	default:
		return errNoContent
	}
}

// transcript gathers a reply and watches it for runaway repetition.
type transcript struct {
	text []byte
	// lead is white space that nothing has followed yet.
	lead      string
	firstAt   time.Time
	checkedAt int
}

// add returns the text to show. Leading white space is held back: some models
// write a blank line before a tool call, and showing it would rule out a fallback.
func (t *transcript) add(text string) string {
	if len(t.text) == 0 {
		if strings.TrimSpace(text) == "" {
			t.lead += text
			return ""
		}
		text, t.firstAt = t.lead+text, time.Now()
	}
	t.text = append(t.text, text...)
	return text
}

func (t *transcript) ranAway() bool {
	if len(t.text) == 0 {
		return len(t.lead) >= repeatWindow
	}
	if len(t.text) < max(repeatWindow, t.checkedAt+repeatCheckStep) {
		return false
	}
	t.checkedAt = len(t.text)
	tail := t.text[len(t.text)-repeatWindow:]
	for period := 1; period <= maxRepeatPeriod; period++ {
		if bytes.Equal(tail[period:], tail[:repeatWindow-period]) {
			return true
		}
	}
	return len(t.text) > maxReplyBytes
}

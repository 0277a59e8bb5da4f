package loop

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/threadkeep/threadkeep/services/orchestrator/domain"
)

const outdatedResult = ErrorPrefix + "What this call found may have changed. Call it again if you still need it."

// Progress is what a paused loop needs to go on, in any process. It survives JSON.
type Progress struct {
	// Steps end with the calls that are pending, and the results of the others in their round.
	Steps []domain.PromptMessage
	// Model wrote the steps, for the prompt with this Fingerprint. Its signed thinking is sent back only if neither has changed.
	Model       domain.Model
	Fingerprint string
}

// pause reports whether a round has calls that the caller is to run, and if so leaves them in the result.
func (l *state) pause(calls []*toolCall) bool {
	for _, call := range calls {
		if call.pending() {
			l.Pending = append(l.Pending, call.ToolCall)
		}
	}
	if len(l.Pending) > 0 {
		l.Progress = Progress{Steps: l.Steps, Model: l.promptModel.Model, Fingerprint: l.promptFingerprint()}
	}
	return len(l.Pending) > 0
}

// resume takes up the steps from before a pause, if there was one, and adds the caller's results.
func (l *state) resume(ctx context.Context) {
	earlier := l.in.Earlier
	l.Steps, l.promptModel = slices.Clone(earlier.Steps), domain.Profile{Model: earlier.Model}
	if at := slices.IndexFunc(l.chain, func(model domain.Profile) bool { return model.Model == earlier.Model }); at > 0 {
		l.chain = l.chain[at:]
		l.Degraded.Add(domain.DegradedFallback)
	}
	l.dropOutdatedResults(ctx)
	// Half of what the steps have left stays for the prompt and for later rounds.
	room := (l.chain[0].PromptTokens() - l.spent()) / 2
	for _, message := range l.in.Results {
		result := message.Parts[0]
		l.Steps = append(l.Steps, ResultMessage(result.CallID, result.Text, result.Failed, room/len(l.in.Results)))
	}
	l.FirstStep = len(l.Steps)
}

// dropOutdatedResults keeps the model from reading what was deleted or corrected during a pause.
func (l *state) dropOutdatedResults(ctx context.Context) {
	calls, dropped := map[string]domain.ToolCall{}, false
	for i, step := range l.Steps {
		for _, part := range step.Parts {
			switch {
			case part.Type == domain.PartToolCall:
				calls[part.Call.ID] = part.Call
			case part.Type == domain.PartToolResult && !part.Failed && !l.holds(ctx, calls[part.CallID], part.Text):
				l.Steps[i], dropped = domain.ResultMessage(part.CallID, outdatedResult, true), true
			}
		}
	}
	if dropped {
		l.Steps = forNewPrompt(l.Steps, false)
	}
}

func (l *state) holds(ctx context.Context, made domain.ToolCall, result string) bool {
	call := &toolCall{ToolCall: made, written: made.Arguments}
	return l.findTool(call) != nil || call.tool.Holds == nil || call.tool.Holds(ctx, call.written, result)
}

// promptFingerprint identifies the prompt that the steps so far were written for.
func (l *state) promptFingerprint() string {
	if len(l.prompt.Messages) == 0 {
		return l.in.Earlier.Fingerprint
	}
	return fingerprint(l.prompt)
}

func fingerprint(prompt domain.Request) string {
	hash := sha256.New()
	_ = json.NewEncoder(hash).Encode(prompt) // It holds only text and what was read as JSON.
	return fmt.Sprintf("%x", hash.Sum(nil))
}

package domain

import (
	"context"
	"slices"
	"time"

	chat "github.com/threadkeep/threadkeep/services/chat/domain"
)

// minResultRoom is the least room, in tokens, for which another round of tools is worth offering.
const minResultRoom = 100

// toolLoop answers one message: it asks the model, runs the tools that it
// calls, and asks again.
//
// Within the loop the prompt only grows at its end. Providers cache by prefix,
// and some refuse a model's own thinking if anything before it has changed.
type toolLoop struct {
	*turnRun

	span  ISpan
	parts promptParts
	// prompt is parts fitted to fittedFor.
	prompt    prompt
	fittedFor Profile
	// steps are the calls and results so far.
	steps []PromptMessage
	// closed is set once the model must answer without further calls.
	closed bool
	// replied is set if the last step spoke and only wrote to memory, as in "Noted."
	// with memory_retain. Models often have nothing to add to that.
	replied bool
	repeats map[string]int

	text  string
	refs  []chat.ToolRef
	usage chat.Usage
}

func (l *toolLoop) answer(ctx context.Context) (err error) {
	defer recoverInto(&err)
	l.repeats = map[string]int{}
	if err := l.gather(ctx); err != nil {
		return err
	}
	for round := 1; ; round++ {
		completion, err := l.ask(ctx)
		if err != nil {
			return err
		}
		if len(completion.Calls) == 0 || l.closed || len(l.prompt.request.Tools) == 0 {
			return l.conclude(completion)
		}
		l.runTools(ctx, completion)
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if l.closed = l.closed || round >= l.limits.MaxToolRounds || l.room() < minResultRoom; l.closed {
			l.degrade(DegradedToolLimit)
		}
	}
}

// gather collects the parts of the prompt.
func (l *toolLoop) gather(ctx context.Context) error {
	history, err := l.readHistory(ctx, l.store, l.asked, l.chain[0].ContextTokens)
	if err != nil {
		return err
	}
	l.parts = promptParts{system: l.in.System, today: time.Now(), tools: l.tools.Specs(), history: history, asked: l.asked}
	l.parts.memory = l.recall(ctx)
	return nil
}

// ask gets the model's next step, and shows its text as it comes.
func (l *toolLoop) ask(ctx context.Context) (Completion, error) {
	chain, gap := l.chain, ""
	if l.text != "" {
		// The user has seen this model's words, which another model must not continue.
		chain, gap = chain[:1], "\n\n"
	}
	lead := gap
	answer, err := l.models.generate(ctx, l.span, generation{
		chain: chain, request: l.request, refits: true, mayBeEmpty: l.replied, wantedRepeats: largestCount(l.asked.Content.Text),
		onText: func(text string) {
			l.turn.publish(Event{Token: lead + text})
			lead = ""
		},
	})
	if answer.Text != "" {
		l.text += gap + answer.Text
	}
	if answer.chain[0].Model != l.chain[0].Model {
		l.degrade(DegradedFallback)
	}
	l.chain = answer.chain
	l.degrade(l.prompt.degraded...)
	l.usage.InputTokens += answer.Usage.InputTokens
	l.usage.OutputTokens += answer.Usage.OutputTokens
	return answer.Completion, err
}

func (l *toolLoop) request(model Profile) (Request, error) {
	if model != l.fittedFor {
		fitted, err := l.parts.fit(model, l.spent())
		if err != nil && l.parts.memory.tokens > 0 {
			// The block was sized for the first model's window, and this one is smaller.
			bare := l.parts
			bare.memory = memoryBlock{}
			fitted, err = bare.fit(model, l.spent())
			fitted.degraded = append(fitted.degraded, DegradedMemory)
		}
		if err != nil {
			return Request{}, err
		}
		if len(l.steps) > 0 && model.NoTools {
			return Request{}, &ModelError{Fault: FaultRejected, Reason: "the model cannot take over a tool loop"}
		}
		l.steps = carried(l.steps, model.Model != l.fittedFor.Model)
		l.prompt, l.fittedFor = fitted, model
	}
	request := l.prompt.request
	request.Messages = slices.Concat(request.Messages, l.steps)
	request.ToolsClosed = l.closed
	return request, nil
}

// carried returns a loop's steps for a prompt that was fitted anew. Another model
// can read neither the first one's thinking nor, perhaps, its call ids.
func carried(steps []PromptMessage, otherModel bool) []PromptMessage {
	steps = slices.Clone(steps)
	for i := range steps {
		step := &steps[i]
		if step.PrefixChanged = true; otherModel {
			step.Native, step.Calls = nil, slices.Clone(step.Calls)
			for position := range step.Calls {
				// The results follow their calls, in order.
				step.Calls[position].ID = plainCallID(i, position)
				steps[i+1+position].CallID = step.Calls[position].ID
			}
		}
	}
	return steps
}

func (l *toolLoop) conclude(last Completion) error {
	// Some servers let a model go on calling tools after they are closed.
	if last.Text == "" && len(last.Calls) > 0 {
		return ErrToolLoop
	}
	if last.Finish != FinishStop {
		l.degrade(DegradedOutput)
	}
	return nil
}

func (l *toolLoop) spent() int { return Request{Messages: l.steps}.tokens() }

// room is how many tokens of the window are still free.
func (l *toolLoop) room() int {
	return l.fittedFor.promptTokens() - l.prompt.request.tokens() - l.spent()
}

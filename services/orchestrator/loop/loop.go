// Package loop asks a model, runs the tools that it calls, and asks again until
// it answers or calls a tool that only the caller can run. It works from messages
// and tools alone: it reads no chat and stores nothing.
package loop

import (
	"context"
	"log/slog"
	"slices"

	"github.com/threadkeep/threadkeep/internal/apperr"
	"github.com/threadkeep/threadkeep/services/orchestrator/domain"
	"github.com/threadkeep/threadkeep/services/orchestrator/llm"
)

// MinResultTokens is the least room in the window for which another round of tools is worth offering.
const MinResultTokens = 100

// maxFreeRounds is how many rounds may go to tools that are [Tool.Free].
const maxFreeRounds = 3

// Input is what a loop runs from.
type Input struct {
	// Models are tried in order.
	Models []domain.Profile
	Prompt Prompt
	Tools  []Tool
	// Options hold for every step, except that only the first is forced to call a tool.
	Options domain.Options
	// Earlier is set to go on with a loop that has paused. Results then has a tool's message for each of its pending calls.
	Earlier Progress
	Results []domain.PromptMessage
	// ChoosesAgain has the ToolChoice force the first step after the pause too.
	ChoosesAgain bool
	// MaxRounds is how many rounds of calls the model may make before it must answer.
	MaxRounds int
	// WantedRepeats is as in [llm.Generation].
	WantedRepeats int
	// Span gets a child for each model call and each tool call.
	Span domain.ISpan
	// OnText gets the reply piece by piece. OnCall gets each call as it starts
	// and ends, from several goroutines. Both must be set.
	OnText func(string)
	OnCall func(Call)
	// OnReasoning, if set, gets what the provider shows of the model's reasoning.
	OnReasoning func(string)
}

// Prompt writes the request that the loop's steps are added to, leaving spent tokens
// for the steps so far. It also names what it had to leave out. It is called again only when
// the model or its window changes, since providers cache by prefix, and some
// refuse a model's own thinking if anything before it has changed.
type Prompt func(model domain.Profile, tools []domain.ToolSpec, spent int) (domain.Request, domain.Degraded, error)

// Messages returns a prompt that is sent whole or not at all.
func Messages(system string, messages ...domain.PromptMessage) Prompt {
	return func(model domain.Profile, tools []domain.ToolSpec, spent int) (request domain.Request, degraded domain.Degraded, err error) {
		request = domain.Request{System: system, Messages: messages, Tools: tools}
		if model.NoTools && len(tools) > 0 {
			request.Tools, degraded = nil, domain.Degraded{domain.DegradedTools}
		}
		if request.Tokens()+spent > model.PromptTokens() {
			err = domain.ErrContextOverflow
		}
		return request, degraded, err
	}
}

// Result is what a loop did.
type Result struct {
	// Steps continue the prompt's messages: each of the model's messages, followed by a result for each of its calls.
	// Those before FirstStep are from before a pause.
	Steps     []domain.PromptMessage
	FirstStep int
	// Pending holds the calls that the caller is to run, which have no result yet. Progress is set with it.
	Pending  []domain.ToolCall
	Progress Progress
	// Text is all that went to OnText.
	Text  string
	Calls []Call
	// Model is the last one that was asked.
	Model    domain.Profile
	Usage    domain.Usage
	Degraded domain.Degraded
}

// Run runs a loop to its end. After an error, the result holds what came before it.
func Run(ctx context.Context, models *llm.Models, log *slog.Logger, in Input) (Result, error) {
	l := &state{in: in, models: models, log: log, chain: in.Models, repeats: map[string]int{}}
	l.toolsClosed = in.Options.ToolChoice.Mode == domain.ChooseNone
	l.resume(ctx)
	err := l.run(ctx)
	l.Model = l.chain[0]
	return l.Result, err
}

// state is one running loop.
type state struct {
	Result

	in     Input
	models *llm.Models
	log    *slog.Logger
	// chain holds the models that are still worth trying.
	chain []domain.Profile
	// prompt was written for promptModel, without what omitted names.
	prompt      domain.Request
	promptModel domain.Profile
	omitted     domain.Degraded
	// toolsClosed is set once the model must answer without further calls.
	toolsClosed bool
	// replied is set if the last step spoke and called only write-only tools, as in
	// "Noted." with memory_retain. Models often have nothing to add to that.
	replied bool
	// repeats counts the calls by name and arguments.
	repeats map[string]int
}

func (l *state) run(ctx context.Context) (err error) {
	defer apperr.Recover(&err)
	for rounds, freeRounds := 0, 0; ; {
		completion, err := l.ask(ctx)
		if err != nil {
			return err
		}
		l.checkChoice(completion)
		if len(completion.Calls) == 0 || l.toolsClosed || len(l.prompt.Tools) == 0 {
			return l.finish(ctx, completion)
		}
		calls := l.addCalls(completion)
		l.runCalls(ctx, calls)
		l.addResults(ctx, calls)
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if l.pause(calls) {
			return nil
		}
		if freeRounds < maxFreeRounds && !slices.ContainsFunc(calls, func(call *toolCall) bool { return !call.tool.Free }) {
			freeRounds++
		} else {
			rounds++
		}
		l.replied = completion.Text != "" && l.in.Options.Format == nil && !slices.ContainsFunc(calls, (*toolCall).needsComment)
		if l.toolsClosed = l.toolsClosed || rounds >= l.in.MaxRounds || l.room() < MinResultTokens; l.toolsClosed {
			l.Degraded.Add(domain.DegradedToolLimit)
		}
	}
}

// ask gets the model's next step, and shows its text as it comes.
func (l *state) ask(ctx context.Context) (domain.Completion, error) {
	chain, gap := l.chain, ""
	if l.Text != "" {
		// The user has seen this model's words, which another model must not continue.
		chain, gap = chain[:1], "\n\n"
	}
	lead, stops := gap, stopper{stops: l.in.Options.Stop}
	show := func(text string) {
		if text != "" {
			l.in.OnText(lead + text)
			lead = ""
		}
	}
	generation := llm.Generation{
		Chain: chain, Request: l.request, Refits: true, MayBeEmpty: l.replied, WantedRepeats: l.in.WantedRepeats, OnReasoning: l.in.OnReasoning,
	}
	// An answer that must have a format is shown only once it has been checked.
	shown := l.in.Options.Format == nil
	if shown {
		generation.OnText = func(text string) { show(stops.add(text)) }
	}
	answer, err := l.models.Generate(ctx, l.in.Span, generation)
	show(stops.held)
	if text, stopped := cutAtStop(answer.Text, l.in.Options.Stop); stopped {
		answer.Text, answer.Calls, answer.Finish = text, nil, domain.FinishStop
	}
	if shown && answer.Text != "" {
		l.Text += gap + answer.Text
	}
	if answer.Chain[0].Model != l.chain[0].Model {
		l.Degraded.Add(domain.DegradedFallback)
	}
	l.chain = answer.Chain
	l.Degraded.Add(slices.Concat(l.omitted, answer.Degraded)...)
	l.Usage.Add(answer.Usage)
	return answer.Completion, err
}

func (l *state) request(model domain.Profile) (domain.Request, error) {
	if model != l.promptModel {
		if len(l.Steps) > 0 && model.NoTools {
			return domain.Request{}, &domain.ModelError{Fault: domain.FaultRejected, Reason: "the model cannot take over a tool loop"}
		}
		demands := demandsOf(l.in.Options)
		prompt, omitted, err := l.in.Prompt(model, Offered(l.in.Tools), l.spent()+domain.TextTokens(demands))
		if err != nil {
			return domain.Request{}, err
		}
		prompt.System += demands
		if otherModel := model.Model != l.promptModel.Model; len(l.Steps) > 0 && (otherModel || fingerprint(prompt) != l.promptFingerprint()) {
			l.Steps = forNewPrompt(l.Steps, otherModel)
		}
		l.prompt, l.promptModel, l.omitted = prompt, model, omitted
	}
	request := l.prompt
	request.Messages, request.ToolsClosed = slices.Concat(request.Messages, l.Steps), l.toolsClosed
	request.Options, request.ShowReasoning = l.in.Options, l.in.OnReasoning != nil
	if !l.forced() {
		request.ToolChoice = domain.ToolChoice{}
	}
	if request.Format != nil && request.Format.InWords {
		request.Format = nil
	}
	return request, nil
}

// forNewPrompt returns a copy of the steps that can follow a rewritten prompt. Another
// model can read neither the first one's thinking nor, perhaps, its call ids.
func forNewPrompt(steps []domain.PromptMessage, otherModel bool) []domain.PromptMessage {
	steps = slices.Clone(steps)
	newIDs := map[string]string{}
	for i := range steps {
		step := &steps[i]
		if step.PrefixChanged = true; !otherModel {
			continue
		}
		step.Native, step.Parts = nil, slices.Clone(step.Parts)
		position := 0
		for j, part := range step.Parts {
			switch part.Type {
			case domain.PartToolCall:
				newIDs[part.Call.ID] = plainCallID(i, position)
				step.Parts[j].Call.ID = newIDs[part.Call.ID]
				position++
			case domain.PartToolResult:
				step.Parts[j].CallID = newIDs[part.CallID]
			}
		}
	}
	return steps
}

func (l *state) finish(ctx context.Context, last domain.Completion) (err error) {
	if l.in.Options.Format != nil {
		if last, err = l.formatted(ctx, last); err != nil {
			return err
		}
		l.Text = last.Text
		l.in.OnText(last.Text)
	}
	if last.Text != "" {
		l.Steps = append(l.Steps, domain.TextMessage(domain.RoleAssistant, last.Text))
	} else if len(last.Calls) > 0 {
		return domain.ErrToolLoop // Some servers let a model go on calling tools after they are closed.
	}
	if last.Finish != domain.FinishStop {
		l.Degraded.Add(domain.DegradedOutput)
	}
	return nil
}

func (l *state) spent() int { return domain.Request{Messages: l.Steps}.Tokens() }

// room is how many tokens of the window are still free.
func (l *state) room() int { return l.promptModel.PromptTokens() - l.prompt.Tokens() - l.spent() }

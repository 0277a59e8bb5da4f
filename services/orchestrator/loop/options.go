package loop

import (
	"context"
	_ "embed"
	"fmt"
	"slices"

	"github.com/threadkeep/threadkeep/services/orchestrator/domain"
	"github.com/threadkeep/threadkeep/services/orchestrator/toolargs"
)

var (
	//go:embed format.txt
	formatDemand string
	//go:embed correction.txt
	correction string
)

// demandsOf says in words what the options ask for, since some servers ignore or refuse them.
// It is added to the system prompt of every step, so that the prompt's prefix never changes.
func demandsOf(options domain.Options) (text string) {
	switch choice := options.ToolChoice; {
	case choice.Name != "":
		text = "\n\nBegin by calling the tool " + choice.Name + "."
	case choice.Forced():
		text = "\n\nBegin by calling a tool."
	}
	if options.Format != nil {
		text += "\n\n" + formatDemand + string(options.Format.Schema)
	}
	return text
}

// forced reports whether the next step must call a tool.
func (l *state) forced() bool {
	return l.in.Options.ToolChoice.Forced() && (len(l.Steps) == 0 || l.in.ChoosesAgain && len(l.Steps) == l.FirstStep)
}

// checkChoice notes a first step that lacks the call which was demanded.
func (l *state) checkChoice(step domain.Completion) {
	choice := l.in.Options.ToolChoice
	wanted := func(call domain.ToolCall) bool { return choice.Name == "" || call.Name == choice.Name }
	if l.forced() && !slices.ContainsFunc(step.Calls, wanted) {
		l.Degraded.Add(domain.DegradedToolChoice)
	}
}

// formatted returns an answer that satisfies the response format. A model whose answer does not is told why, once.
func (l *state) formatted(ctx context.Context, answer domain.Completion) (domain.Completion, error) {
	schema, err := toolargs.Compile(l.in.Options.Format.Schema)
	if err != nil {
		return answer, err
	}
	checked, problem := schema.Check(answer.Text)
	if problem != nil && answer.Finish == domain.FinishStop && answer.Text != "" {
		steps := len(l.Steps)
		l.Steps = append(l.Steps, domain.TextMessage(domain.RoleAssistant, answer.Text), domain.TextMessage(domain.RoleUser, fmt.Sprintf(correction, problem)))
		l.toolsClosed = true
		answer, err = l.ask(ctx)
		if l.Steps = l.Steps[:steps]; err != nil {
			return answer, err
		}
		checked, problem = schema.Check(answer.Text)
	}
	switch {
	case problem == nil:
		answer.Text = checked
		return answer, nil
	case answer.Finish == domain.FinishLength:
		return answer, domain.ErrFormatUnmet.Saying("The model reached its output limit before its answer satisfied responseFormat.")
	default:
		// The problem may quote the answer, so it stays out of the error, which is logged.
		return answer, domain.ErrFormatUnmet
	}
}

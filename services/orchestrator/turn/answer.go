package turn

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/threadkeep/threadkeep/internal/apperr"
	"github.com/threadkeep/threadkeep/internal/shorten"
	chat "github.com/threadkeep/threadkeep/services/chat/domain"
	memory "github.com/threadkeep/threadkeep/services/memory/domain"
	"github.com/threadkeep/threadkeep/services/orchestrator/domain"
	"github.com/threadkeep/threadkeep/services/orchestrator/lease"
	"github.com/threadkeep/threadkeep/services/orchestrator/llm"
	"github.com/threadkeep/threadkeep/services/orchestrator/loop"
	"github.com/threadkeep/threadkeep/services/orchestrator/prompt"
	"github.com/threadkeep/threadkeep/services/orchestrator/toolrouting"
)

// recallTimeout is how long a turn waits for memory before it goes on without.
const recallTimeout = 4 * time.Second

// answer is what came of asking the model.
type answer struct {
	loop.Result

	history prompt.History
	// fitted is the last prompt that was written.
	fitted prompt.Fitted
}

// ask gathers the prompt from the chat and memory, and runs the loop on it. After an error, the answer holds what came before it.
func (r *run) ask(ctx context.Context, span domain.ISpan) (a answer, err error) {
	defer apperr.Recover(&err)
	a.Model = r.chain[0]
	if a.history, err = prompt.ReadHistory(ctx, r.Messages, r.tenantCaller, r.asked, r.Limits, a.Model.ContextTokens); err != nil {
		return a, err
	}
	now := cmp.Or(r.in.Now, time.Now().UTC())
	tools := toolrouting.Route(r.toolbox.Bind(domain.Invocation{
		Caller: r.caller, Owner: r.chat.Owner(),
		Turn: domain.TurnRef{ChatID: r.chat.ID, MessageID: r.asked.ID, Seq: r.asked.Seq, Memory: r.chat.Recalls(r.asked), Now: r.in.Now},
	}), r.agent.Definition.ToolRouting, a.Model, r.settings.ToolChoice.Name)
	sources := prompt.Sources{System: r.settings.System, Today: now, Tools: loop.Offered(tools), History: a.history, Asked: r.asked}
	sources.Memory = r.recall(ctx, span, sources)

	in := loop.Input{
		Models: r.chain, Tools: tools, Options: r.settings.Options, Span: span,
		MaxRounds: r.Limits.MaxToolRounds, WantedRepeats: llm.LargestCount(r.asked.Content.Text),
		Prompt: func(model domain.Profile, _ []domain.ToolSpec, spent int) (domain.Request, domain.Degraded, error) {
			fitted, err := sources.Fit(model, spent)
			if err == nil {
				a.fitted = fitted
			}
			return fitted.Request, fitted.Degraded, err
		},
		OnText: func(text string) { r.turn.publish(domain.Event{Token: text}) },
		OnCall: func(call loop.Call) { r.turn.publish(domain.Event{Tool: toolRef(call)}) },
	}
	// Reasoning often quotes the system prompt, which a restricted key may not read.
	if r.in.Stream && !r.caller.Restricted() {
		in.OnReasoning = func(text string) { r.turn.publish(domain.Event{Reasoning: text}) }
	}
	a.Result, err = loop.Run(ctx, r.Models, r.Log, in)
	r.degraded.Add(a.Degraded...)
	return a, err
}

func toolRef(call loop.Call) chat.ToolRef {
	// Some proxies pack a signature of kilobytes into the id.
	return chat.ToolRef{CallID: shorten.Start(call.ID, chat.MaxIDChars), Name: call.Name, Status: string(call.Status)}
}

// recall fetches the memory block for a prompt whose other sources are gathered.
func (r *run) recall(ctx context.Context, parent domain.ISpan, sources prompt.Sources) prompt.MemoryBlock {
	in := memory.ContextInput{AgentID: r.chat.AgentID, UserID: r.chat.UserID, Query: r.asked.Content.Text, Now: r.in.Now}
	in.MaxTokens, in.Exclude = sources.RoomForMemory(r.chain[0], *cmp.Or(r.agent.Definition.Memory.Tokens, &r.Limits.MemoryTokens))
	in.Room = new(sources.RoomForBlock(r.chain[0]))

	span := parent.Child(domain.SpanStart{Kind: domain.SpanRecall, Name: "recall", Input: in.Query})
	limited, cancel := context.WithTimeout(ctx, recallTimeout)
	defer cancel()
	block, err := r.Recaller.Context(limited, r.caller, in)
	if block.PinnedTokens > 0 && block.PinnedTokens+in.MaxTokens > *in.Room {
		r.degraded.Add(domain.DegradedMemory) // The pinned facts have taken room that was meant for the rest.
	}
	result := domain.SpanResultOf(ctx, block.Text, err)
	for _, part := range block.Degraded {
		result.Degraded = append(result.Degraded, string(part))
	}
	span.End(result)

	if err != nil {
		if ctx.Err() == nil {
			r.degraded.Add(domain.DegradedMemory)
			r.Log.WarnContext(ctx, "a turn goes on without memory", "chat", r.chat.ID, "error", err)
		}
		return prompt.MemoryBlock{}
	}
	r.degraded.Add(result.Degraded...)
	return prompt.MemoryBlock{Text: block.Text, Tokens: block.Tokens, PinnedTokens: block.PinnedTokens}
}

// compactIfDue queues a summary if the finished turn has left too much history.
func (r *run) compactIfDue(ctx context.Context, a answer, reply chat.Message) {
	uncovered := append(slices.Clone(a.history.Uncovered()), r.asked, reply)
	model, room := a.Model, a.fitted.HistoryRoom
	if model.Provider == domain.ProviderBuiltin || a.fitted.Budget.Dropped == 0 && !prompt.NeedsSummary(uncovered, r.Limits.MaxHistory, room) {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lease.TTL/2)
	defer cancel()
	// The turn's own model writes it, since the caller may have chosen that for privacy.
	compaction := chat.Compaction{ChatID: r.chat.ID, Model: model.String(), ContextTokens: model.ContextTokens, HistoryTokens: room}
	if err := r.Queue.QueueCompaction(ctx, r.tenantCaller, compaction); err != nil {
		r.Log.WarnContext(ctx, "the chat is not compacted until its next turn", "chat", r.chat.ID, "error", err)
	}
}

package turn

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/threadkeep/threadkeep/internal/apperr"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	chat "github.com/threadkeep/threadkeep/services/chat/domain"
	memory "github.com/threadkeep/threadkeep/services/memory/domain"
	"github.com/threadkeep/threadkeep/services/orchestrator/domain"
	"github.com/threadkeep/threadkeep/services/orchestrator/lease"
	"github.com/threadkeep/threadkeep/services/orchestrator/llm"
	"github.com/threadkeep/threadkeep/services/orchestrator/loop"
	"github.com/threadkeep/threadkeep/services/orchestrator/prompt"
	"github.com/threadkeep/threadkeep/services/orchestrator/toolrouting"
	"github.com/threadkeep/threadkeep/services/orchestrator/tools"
)

// recallTimeout is how long a turn waits for memory before it goes on without.
const recallTimeout = 4 * time.Second

// answer is what came of asking the model.
type answer struct {
	loop.Result

	history prompt.History
	today   time.Time
	block   recalledBlock
	// recalled lists the block's memories, and then those that tools showed.
	recalled []chat.Recalled
	// fitted is the last prompt that was written.
	fitted prompt.Fitted
}

// recalledBlock is a memory block, and the memories in it.
type recalledBlock struct {
	prompt.MemoryBlock

	Items []chat.Recalled
}

// ask gathers the prompt from the chat and memory, and runs the loop on it. After an error, the answer holds what came before it.
func (r *run) ask(ctx context.Context, span domain.ISpan) (a answer, err error) {
	defer apperr.Recover(&err)
	a.Model, a.today = r.chain[0], cmp.Or(r.in.Now, time.Now().UTC())
	if err := r.returnToQuestion(ctx); err != nil {
		return a, err
	}
	question, fromTools := r.question(), &recalledList{}
	in := r.loopInput(span, fromTools.add)
	var historyEnd int64
	if r.resumed != nil {
		// What follows the question is among the loop's steps.
		historyEnd, a.today = question.Seq+1, cmp.Or(r.resumed.state.Today, a.today)
		if err := r.resume(ctx, &in); err != nil {
			return a, err
		}
	}
	if a.history, err = r.readHistory(ctx, historyEnd); err != nil {
		return a, err
	}
	sources := prompt.Sources{System: r.settings.System, Today: a.today, Tools: loop.Offered(in.Tools), History: a.history, Asked: question}
	if sources.Pins, err = prompt.ReadPins(ctx, r.Pins, r.tenantCaller, r.chat); err != nil {
		return a, err
	}
	sources, whole, err := sources.WithFiles(ctx, prompt.Files{Store: r.Files, Caller: r.tenantCaller, Chat: r.chat}, r.chain)
	if err != nil {
		return a, err
	}
	if !whole {
		r.degraded.Add(domain.DegradedFiles)
	}
	a.block = r.keptBlock(r.recall(ctx, span, sources))
	sources.Memory = a.block.MemoryBlock
	in.Prompt = func(model domain.Profile, _ []domain.ToolSpec, spent int) (domain.Request, domain.Degraded, error) {
		fitted, err := sources.Fit(model, spent)
		if err == nil {
			a.fitted = fitted
		}
		return fitted.Request, fitted.Degraded, err
	}

	a.Result, err = loop.Run(ctx, r.Models, r.Log, in)
	r.degraded.Add(a.Degraded...)
	// A fallback with a small window may have done without the block.
	if a.recalled = fromTools.items; a.fitted.Budget.Pinned+a.fitted.Budget.Memory > 0 {
		a.recalled = slices.Concat(sources.Pins.Recalled(r.chat.ID), a.block.Items, a.recalled)
	}
	if err == nil && len(a.Pending) > 0 && !r.unstored() {
		err = r.keepState(ctx, a)
	}
	return a, err
}

// loopInput returns all that the loop needs but its prompt.
func (r *run) loopInput(span domain.ISpan, onRecall func(chat.Recalled)) loop.Input {
	question := r.question()
	own := r.toolbox.Bind(domain.Invocation{
		Caller: r.chat.ActingAs(r.caller, r.chat.MemoryOwner()), Owner: r.chat.MemoryOwner(), Speaker: r.sharedSpeaker(), OnRecall: onRecall,
		Turn: domain.TurnRef{ChatID: r.chat.ID, MessageID: question.ID, Seq: question.Seq, Memory: r.mayRetain(question), Now: r.in.Now},
	})
	in := loop.Input{
		Models: r.chain, Options: r.settings.Options, Span: span, ChoosesAgain: r.in.Transcript != nil,
		Tools:     append(toolrouting.Route(own, r.agent.Definition.ToolRouting, r.chain[0], r.settings.ToolChoice.Name), tools.OfCaller(r.settings.Tools)...),
		MaxRounds: r.Limits.MaxToolRounds, WantedRepeats: llm.LargestCount(question.Content.Text),
		OnText: func(text string) { r.emit(domain.Event{Token: text}) },
		OnCall: func(call loop.Call) { r.emit(domain.Event{Tool: toolRef(call)}) },
	}
	// Reasoning often quotes the system prompt, which a restricted key may not read.
	if r.in.Stream && !r.caller.Restricted() {
		in.OnReasoning = func(text string) { r.emit(domain.Event{Reasoning: text}) }
	}
	return in
}

func (r *run) sharedSpeaker() *access.Caller {
	if !r.chat.Shared {
		return nil
	}
	return new(r.chat.ActingAs(r.caller, r.speaker()))
}

// mayRetain is false in a shared chat for another's message, whose facts are not this speaker's.
func (r *run) mayRetain(question chat.Message) bool {
	return r.chat.Recalls(question) && (!r.chat.Shared || r.chat.AuthorOf(question.Draft) == r.speaker().UserID)
}

// recalledList gathers the memories that tools show, each once.
type recalledList struct {
	mu    sync.Mutex
	items []chat.Recalled
}

func (l *recalledList) add(item chat.Recalled) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.items) < chat.MaxReferences && !slices.Contains(l.items, item) {
		l.items = append(l.items, item)
	}
}

// recall fetches the memory block for a prompt whose other sources are gathered.
func (r *run) recall(ctx context.Context, parent domain.ISpan, sources prompt.Sources) recalledBlock {
	in := memory.ContextInput{AgentID: r.chat.AgentID, UserID: r.chat.MemoryOwner().UserID, Query: sources.Asked.Content.Text, Now: r.in.Now}
	in.MaxTokens, in.Exclude, in.Shown = sources.RoomForMemory(r.chain[0], *cmp.Or(r.agent.Definition.Memory.Tokens, &r.Limits.MemoryTokens))
	in.Room, in.MinRelevance = new(sources.RoomForBlock(r.chain[0])), r.agent.Definition.Memory.MinRelevance

	span := parent.Child(domain.SpanStart{Kind: domain.SpanRecall, Name: "recall", Input: in.Query})
	limited, cancel := context.WithTimeout(ctx, recallTimeout)
	defer cancel()
	block, err := r.Recaller.Context(limited, r.chat.ActingAs(r.caller, r.chat.MemoryOwner()), in)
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
		return recalledBlock{}
	}
	r.degraded.Add(result.Degraded...)
	recalled := recalledBlock{MemoryBlock: prompt.MemoryBlock{Text: block.Text, Tokens: block.Tokens, PinnedTokens: block.PinnedTokens}}
	for _, source := range block.Sources {
		recalled.Items = append(recalled.Items, chat.Recalled{
			Kind: string(source.Kind), ID: source.ID, ChatID: source.ChatID, Seq: source.Seq, Via: chat.ViaBlock,
			FromLine: source.Lines.From, ToLine: source.Lines.To, Page: source.Page,
		})
	}
	return recalled
}

// compactIfDue queues a summary if the finished turn has left too much history.
func (r *run) compactIfDue(ctx context.Context, a answer, reply chat.Message) {
	if a.history.Given() {
		return
	}
	uncovered := append(slices.Clone(a.history.Uncovered()), r.question(), reply)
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

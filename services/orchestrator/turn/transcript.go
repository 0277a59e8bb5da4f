package turn

import (
	"cmp"
	"context"
	"slices"

	"github.com/threadkeep/threadkeep/internal/apperr"
	chat "github.com/threadkeep/threadkeep/services/chat/domain"
	"github.com/threadkeep/threadkeep/services/orchestrator/domain"
	"github.com/threadkeep/threadkeep/services/orchestrator/prompt"
	"github.com/threadkeep/threadkeep/services/orchestrator/tools"
)

var errForgedReply = chat.ErrUserMessagesOnly.Saying(
	"This key may send only the user's messages, and replies that its chat already has. Send X-Chat-Id to regenerate or edit, or mint the key as trusted.")

// checkNewMessages holds a restricted key to what it could append.
func checkNewMessages(t *domain.Transcript) error {
	// The last counts as new even if the chat has it, since the turn answers that one.
	if slices.ContainsFunc(t.Messages[min(t.Known, len(t.Messages)-1):], func(m chat.Message) bool { return m.Role != chat.RoleUser }) {
		return errForgedReply
	}
	return nil
}

// takeTranscript makes the transcript's last message the one to answer.
func (r *run) takeTranscript(ctx context.Context) (err error) {
	t := r.in.Transcript
	last := t.Messages[len(t.Messages)-1]
	last.ExternalID, last.TraceID, last.Metadata, last.AuthorID = r.in.ExternalID, r.asked.TraceID, r.in.Metadata, r.asked.AuthorID
	if r.asked = last; t.Known == len(t.Messages) {
		r.asked = t.Last
	} else if last.Role == chat.RoleTool && t.Known > t.LastOf(chat.RoleUser)+1 {
		r.asked.TraceID = cmp.Or(t.Last.TraceID, last.TraceID) // The results go on with the turn that made the calls.
	}
	if last.Role == chat.RoleTool {
		if err := r.takeResults(ctx); err != nil {
			return err
		}
	}
	if !r.in.Regenerate {
		return nil
	}
	r.repliesAfter = r.chat.LastSeq
	reply, found, err := r.findByExternalID(ctx)
	if found {
		r.earlier = resultFrom(reply)
	}
	return err
}

// takeResults prepares to go on from the calls that the transcript's last messages answer.
func (r *run) takeResults(ctx context.Context) error {
	t := r.in.Transcript
	asked, called := t.LastOf(chat.RoleUser), t.LastOf(chat.RoleAssistant)
	if called < asked {
		return apperr.Field("messages", "has a tool's message that follows no call")
	}
	reply := t.Messages[called]
	reply.Status = chat.StatusAwaitingTools
	r.resumed = &resumption{question: t.Messages[asked], calls: domain.PendingCalls(reply), steps: t.Messages[asked+1:]}
	var results []domain.ToolResult
	for _, m := range t.Messages[called+1:] {
		results = append(results, domain.ToolResult{CallID: m.Content.Parts[0].CallID, Result: m.Content.Parts[0].Result})
	}
	var err error
	if r.resumed.results, err = inOrderOfCalls(r.resumed.calls, results); err != nil {
		return apperr.Field("messages", "must end with exactly one tool message for each of the last tool_calls")
	}
	if t.Known <= called || r.in.Regenerate {
		return nil // This chat's turn is not the one that is waiting for them.
	}
	state, err := r.loadState(ctx)
	if state.waitsFor(r.resumed.calls) && (t.Last.Role == chat.RoleTool || state.AskedSeq == t.Last.ReplyToSeq) {
		r.resumed.state = state
	}
	return err
}

// storeTranscript appends the messages that the chat lacks, unless it has changed since they were compared.
func (r *run) storeTranscript(ctx context.Context) (err error) {
	t := r.in.Transcript
	if r.held {
		// Only now that the lease is ours does the head stay where it is.
		if now, err := r.Chats.GetChat(ctx, r.tenantCaller, chat.ChatRef{ChatID: r.chat.ID}); err != nil || now.HeadSeq != t.HeadSeq {
			return cmp.Or[error](err, chat.ErrHeadMoved)
		}
	}
	if t.Known < len(t.Messages) {
		err = r.appendNew(ctx)
	} else if !r.in.Regenerate {
		r.earlier, err = r.latestResult(ctx)
	}
	if err != nil || r.resumed == nil {
		return err
	}
	page, err := r.Messages.ListMessages(ctx, r.tenantCaller, chat.MessageQuery{
		ChatID: r.chat.ID, Kinds: []chat.Kind{chat.KindMessage}, Role: chat.RoleUser, BeforeSeq: r.asked.Seq, Limit: 1,
	})
	if err != nil || len(page.Messages) == 0 {
		return cmp.Or[error](err, domain.ErrNotPaused.Saying("The message that began this turn is gone."))
	}
	// The prompt has the caller's words, even if the stored ones have been edited.
	page.Messages[0].Content = r.resumed.question.Content
	r.resumed.question = page.Messages[0]
	return nil
}

func (r *run) appendNew(ctx context.Context) error {
	t := r.in.Transcript
	if !r.held {
		return chat.ErrChatBusy
	}
	var drafts []chat.Draft
	lastReply := t.LastOf(chat.RoleAssistant)
	for i := t.Known; i < len(t.Messages)-1; i++ {
		draft := t.Messages[i].Draft
		if i > lastReply {
			draft.TraceID = r.asked.TraceID
		}
		if draft.Role == chat.RoleUser {
			draft.AuthorID = r.asked.AuthorID
		}
		drafts = append(drafts, draft)
	}
	drafts = append(drafts, r.asked.Draft)
	drafts[0].ParentSeq = r.in.ParentSeq
	for batch := range slices.Chunk(drafts, chat.MaxAppendMessages) {
		appended, err := r.Messages.Append(ctx, r.tenantCaller, chat.Append{ChatID: r.chat.ID, Drafts: batch, InTurn: true, ByUser: r.caller.Restricted()})
		if err != nil {
			return err
		}
		r.asked = appended[len(appended)-1].Message
	}
	return nil
}

// readHistory returns what comes before the question. That is the caller's own transcript, unless
// its key is restricted: such a key could otherwise show the model replies that were never given.
func (r *run) readHistory(ctx context.Context, beforeSeq int64) (prompt.History, error) {
	t, question, window := r.in.Transcript, r.question(), r.chain[0].ContextTokens
	if t == nil || r.caller.Restricted() && !t.Unstored {
		return prompt.ReadHistory(ctx, r.Messages, r.tenantCaller, question, beforeSeq, r.Limits, window)
	}
	history := prompt.GivenHistory(t.Messages[:t.LastOf(chat.RoleUser)], question.Seq)
	if t.Unstored {
		return history, nil
	}
	instructions, err := prompt.ReadInstructions(ctx, r.Messages, r.tenantCaller, r.chat.ID, window)
	return history.WithInstructions(instructions), err
}

// toolsForTranscript names the server's tools that are left for a caller which knows only of its own.
func (r *run) toolsForTranscript() []string {
	names := []string{}
	for _, tool := range r.toolbox.Specs() {
		changesMemory := tool.Name == tools.MemoryRetain || tool.Name == tools.MemoryForget
		// A caller that demands a call means one of its own.
		if !r.settings.ToolChoice.Forced() && (!changesMemory || !r.unstored()) {
			names = append(names, tool.Name)
		}
	}
	return names
}

// unstored reports whether the turn has no chat.
func (r *run) unstored() bool { return r.in.Transcript != nil && r.in.Transcript.Unstored }

// openUnstored is what is left of open for a turn that has no chat.
func (r *run) openUnstored(overQuota error) error {
	owner, _ := r.caller.Owner(r.in.AgentID, r.in.UserID) // It has been validated.
	r.chat = chat.Chat{AgentID: owner.AgentID, UserID: owner.UserID}
	return overQuota
}

// answerUnstored runs the model, and leaves only its usage and a trace without content.
func (r *run) answerUnstored(ctx context.Context) storedResult {
	trace := domain.Trace{ID: r.asked.TraceID, Tenant: r.caller.Tenant, Owner: r.chat.Owner(), NoContent: true}
	ctx, meter := r.Meters.Open(ctx, trace)
	defer meter.Wait()
	span := r.Traces.Start(trace, domain.SpanStart{Kind: domain.SpanTurn, Name: "turn"})
	reply, failure := r.askCounted(ctx, span)
	span.End(domain.SpanResultOf(ctx, "", failure))
	if failure != nil {
		return storedResult{err: failure}
	}
	draft := r.drafts(reply, trace.ID, nil)[0]
	draft.Kind = chat.KindMessage
	return storedResult{reply: chat.Message{Draft: draft}}
}

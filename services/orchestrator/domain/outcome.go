package domain

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/threadkeep/threadkeep/internal/apperr"
	"github.com/threadkeep/threadkeep/internal/wait"
	chat "github.com/threadkeep/threadkeep/services/chat/domain"
)

// storeTimeout is how long a finished reply waits for a chat store that is down.
const storeTimeout = 15 * time.Second

// outcome is how one attempt at a turn ended, as the chat's log records it.
type outcome struct {
	// seq is that of the attempt's last entry, or zero if there has been no attempt.
	seq   int64
	reply chat.Message
	// err is set if the attempt left a failure notice.
	err error
}

// replyMetadata lets a retry be answered as the first request was.
type replyMetadata struct {
	Degraded []string `json:"degraded"`
}

// follows reports whether a request has ended the turn since an earlier outcome. The notice
// of a lost turn ends nothing: it is the chat store's, and the message is still to be answered.
func (o outcome) follows(earlier outcome) bool {
	return o.seq > earlier.seq && !errors.Is(o.err, chat.ErrTurnLost)
}

func (o outcome) found() bool    { return o.seq != 0 }
func (o outcome) complete() bool { return isCompleteReply(o.reply) }

func (o outcome) summary() Outcome {
	if o.err == nil && !o.complete() {
		return OutcomeCancelled
	}
	return outcomeOf(o.err)
}

func (o outcome) degraded() []string {
	metadata := replyMetadata{Degraded: []string{}}
	_ = json.Unmarshal(o.reply.Metadata, &metadata) // Most replies have none.
	return metadata.Degraded
}

func outcomeFrom(last chat.Message) outcome {
	if last.Kind != chat.KindFailure {
		return outcome{seq: last.Seq, reply: last}
	}
	notice := chat.NoticeMetadata{Code: apperr.ErrInternal.Code, Status: apperr.Internal}
	_ = json.Unmarshal(last.Metadata, &notice) // An imported notice may have none.
	return outcome{seq: last.Seq, err: apperr.New(notice.Status, notice.Code, last.Content.Text)}
}

func (r *turnRun) latestOutcome(ctx context.Context) (outcome, error) {
	page, err := r.chats.ListMessages(ctx, r.store, chat.MessageQuery{
		ChatID: r.chat.ID, Kinds: []chat.Kind{chat.KindMessage, chat.KindFailure},
		AfterSeq: r.asked.Seq, ReplyToSeq: r.asked.Seq, Limit: 1,
	})
	if err != nil || len(page.Messages) == 0 {
		return outcome{}, err
	}
	return outcomeFrom(page.Messages[0]), nil
}

// storeOutcome appends a turn's last entries, even if the turn was cancelled.
func (r *turnRun) storeOutcome(ctx context.Context, drafts []chat.Draft, failure error) (outcome, error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), storeTimeout)
	defer cancel()
	stored, err := r.appendOutcome(ctx, drafts)
	// The reply has been paid for, so it outwaits a brief outage. An append whose
	// answer was lost may have been committed, so each retry looks first.
	for apperr.IsKind(err, apperr.Unavailable) && wait.For(ctx, renewEvery) == nil {
		if stored, err = r.latestOutcome(ctx); err == nil && !stored.follows(r.earlier) {
			stored, err = r.appendOutcome(ctx, drafts)
		}
	}
	if err != nil {
		return outcome{}, err
	}
	if stored.err != nil {
		stored.err = cmp.Or(failure, stored.err) // Only the original has its cause and Retry-After.
	}
	return stored, nil
}

func (r *turnRun) appendOutcome(ctx context.Context, drafts []chat.Draft) (outcome, error) {
	appended, err := r.chats.Append(ctx, r.store, chat.Append{ChatID: r.chat.ID, Drafts: drafts})
	if err != nil {
		return outcome{}, err
	}
	return outcomeFrom(appended[len(appended)-1].Message), nil
}

// drafts is what the loop leaves in the log: a complete reply; an interrupted
// one if it was cancelled; or a failure notice, after whatever it had written.
func (l *toolLoop) drafts(traceID string, failure error) []chat.Draft {
	model := l.chain[0]
	reply := chat.Draft{
		Role: chat.RoleAssistant, Status: chat.StatusComplete, ReplyToSeq: l.asked.Seq, TraceID: traceID,
		Content:  chat.Content{Text: l.text, ToolRefs: l.refs},
		Provider: string(model.Provider), Model: model.Name, Usage: &l.usage, Budget: &l.prompt.budget,
		// The built-in responder only quotes memory, which must not find its own echo.
		NoMemory: model.Provider == ProviderBuiltin || l.asked.NoMemory ||
			// So would a reply that says what it has forgotten.
			slices.ContainsFunc(l.refs, func(ref chat.ToolRef) bool { return ref.Name == ToolMemoryForget }),
	}
	if len(l.degraded) > 0 {
		reply.Metadata, _ = json.Marshal(replyMetadata{Degraded: l.degraded}) // It holds only strings.
	}
	if failure == nil {
		return []chat.Draft{reply}
	}
	reply.Status = chat.StatusInterrupted
	if errors.Is(failure, errCancelled) {
		return []chat.Draft{reply}
	}

	notice := chat.FailureNotice(apperr.From(failure), l.asked.Seq, traceID)
	if reply.Content.Text == "" && len(l.refs) == 0 {
		return []chat.Draft{notice}
	}
	reply.NoMemory = reply.NoMemory || errors.Is(failure, ErrModelRunaway)
	return []chat.Draft{reply, notice}
}

package turn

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
	"github.com/threadkeep/threadkeep/services/orchestrator/domain"
	"github.com/threadkeep/threadkeep/services/orchestrator/tools"
)

const (
	// storeTimeout is how long a finished reply waits for a chat store that is down.
	storeTimeout    = 15 * time.Second
	storeRetryPause = 500 * time.Millisecond
)

// storedResult is how one attempt at a turn ended, as the chat's log records it.
type storedResult struct {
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

// follows reports whether a request has ended the turn since an earlier result. The notice
// of a lost turn ends nothing: it is the chat store's, and the message is still to be answered.
func (o storedResult) follows(earlier storedResult) bool {
	return o.seq > earlier.seq && !errors.Is(o.err, chat.ErrTurnLost)
}

func (o storedResult) found() bool    { return o.seq != 0 }
func (o storedResult) complete() bool { return domain.IsCompleteReply(o.reply) }

func (o storedResult) metricOutcome() domain.Outcome {
	if o.err == nil && !o.complete() {
		return domain.OutcomeCancelled
	}
	return domain.OutcomeOf(o.err)
}

func (o storedResult) degraded() []string {
	metadata := replyMetadata{Degraded: []string{}}
	_ = json.Unmarshal(o.reply.Metadata, &metadata) // Most replies have none.
	return metadata.Degraded
}

func resultFrom(last chat.Message) storedResult {
	if last.Kind != chat.KindFailure {
		return storedResult{seq: last.Seq, reply: last}
	}
	notice := chat.NoticeMetadata{Code: apperr.ErrInternal.Code, Status: apperr.Internal}
	_ = json.Unmarshal(last.Metadata, &notice) // An imported notice may have none.
	return storedResult{seq: last.Seq, err: apperr.New(notice.Status, notice.Code, last.Content.Text)}
}

func (r *run) latestResult(ctx context.Context) (storedResult, error) {
	page, err := r.Messages.ListMessages(ctx, r.tenantCaller, chat.MessageQuery{
		ChatID: r.chat.ID, Kinds: []chat.Kind{chat.KindMessage, chat.KindFailure},
		AfterSeq: max(r.asked.Seq, r.repliesAfter), ReplyToSeq: r.asked.Seq, AllBranches: true, Limit: 1,
	})
	if err != nil || len(page.Messages) == 0 {
		return storedResult{}, err
	}
	return resultFrom(page.Messages[0]), nil
}

// storeResult appends a turn's last entries, even if the turn was cancelled.
func (r *run) storeResult(ctx context.Context, drafts []chat.Draft, failure error) (storedResult, error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), storeTimeout)
	defer cancel()
	stored, err := r.appendResult(ctx, drafts)
	// The reply has been paid for, so it is kept through a brief outage. An append whose
	// answer was lost may have been committed, so each retry looks first.
	for apperr.IsKind(err, apperr.Unavailable) && wait.For(ctx, storeRetryPause) == nil {
		if stored, err = r.latestResult(ctx); err == nil && !stored.follows(r.earlier) {
			stored, err = r.appendResult(ctx, drafts)
		}
	}
	if err != nil {
		return storedResult{}, err
	}
	if stored.err != nil {
		stored.err = cmp.Or(failure, stored.err) // Only the original has its cause and Retry-After.
	}
	return stored, nil
}

func (r *run) appendResult(ctx context.Context, drafts []chat.Draft) (storedResult, error) {
	appended, err := r.Messages.Append(ctx, r.tenantCaller, chat.Append{ChatID: r.chat.ID, Drafts: drafts})
	if err != nil {
		return storedResult{}, err
	}
	return resultFrom(appended[len(appended)-1].Message), nil
}

// drafts is what the loop leaves in the log: a reply that is complete or awaits tools; an interrupted
// one if it was cancelled; or a failure notice, after whatever it had written.
func (r *run) drafts(a answer, traceID string, failure error) []chat.Draft {
	content := replyContent(a.Result, r.agent.Definition.KeepToolParts)
	refs := content.ToolRefs
	model, usage := a.Model, chat.Usage{InputTokens: a.Usage.InputTokens, OutputTokens: a.Usage.OutputTokens}
	reply := chat.Draft{
		Role: chat.RoleAssistant, Status: chat.StatusComplete, ReplyToSeq: r.asked.Seq, TraceID: traceID,
		Content: content, Recalled: a.recalled,
		Provider: string(model.Provider), Model: model.Name, Usage: &usage, Budget: &a.fitted.Budget,
		// The built-in responder only quotes memory, so a search must not find its replies.
		NoMemory: model.Provider == domain.ProviderBuiltin || r.question().NoMemory ||
			// Nor must it find a reply that repeats what was just forgotten.
			slices.ContainsFunc(refs, func(ref chat.ToolRef) bool { return ref.Name == tools.MemoryForget }),
	}
	if len(r.degraded) > 0 {
		reply.Metadata, _ = json.Marshal(replyMetadata{Degraded: r.degraded}) // It holds only strings.
	}
	if failure == nil {
		if len(a.Pending) > 0 {
			reply.Status = chat.StatusAwaitingTools
		}
		if r.in.Regenerate {
			reply.ExternalID = r.in.ExternalID
		}
		return []chat.Draft{reply}
	}
	reply.Status = chat.StatusInterrupted
	if errors.Is(failure, domain.ErrCancelled) {
		return []chat.Draft{reply}
	}

	notice := chat.FailureNotice(apperr.From(failure), r.asked.Seq, traceID)
	if reply.Content.Text == "" && len(refs) == 0 {
		return []chat.Draft{notice}
	}
	reply.NoMemory = reply.NoMemory || errors.Is(failure, domain.ErrModelRunaway)
	return []chat.Draft{reply, notice}
}

package extraction

import (
	"context"
	"errors"
	"fmt"
	"maps"

	"github.com/threadkeep/threadkeep/internal/tokens"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	chat "github.com/threadkeep/threadkeep/services/chat/domain"
	fact "github.com/threadkeep/threadkeep/services/fact/domain"
	"github.com/threadkeep/threadkeep/services/orchestrator/llm"
	"github.com/threadkeep/threadkeep/services/orchestrator/prompt"
)

const (
	// A job that nobody asked for reads this many batches' worth of a chat's newest messages.
	unaskedBatches = 3
	// maxUnreadable is how many batches that were given up may fail again before a consolidation leaves the rest.
	maxUnreadable = 3
)

// ErrReadAgain is a first malformed answer about the end of a chat, which gets one more job.
var ErrReadAgain = fmt.Errorf("it is read once more: %w", errMalformedFacts)

// Extract reads what is unread of the chat: all of it for a consolidation, and otherwise only the newest part.
// It returns how many facts it stored, even if it fails.
func (e *Extractor) Extract(ctx context.Context, in Input) (int, error) {
	if !e.Enabled(in.Agent) || !in.Chat.Memory {
		return 0, nil
	}
	chain, err := e.Models.Chain(in.Agent.Model)
	if err != nil {
		return 0, err
	}
	x := &run{Extractor: e, Input: in, caller: access.TenantCaller(in.Job.Tenant), chain: chain, room: chain[0].PromptTokens(), count: batchLimit}
	cursor, err := x.Facts.ExtractedThrough(ctx, x.caller, chat.ChatRef{ChatID: x.Chat.ID})
	if err != nil {
		return 0, err
	}
	unread := chat.UnreadRange{ChatID: x.Chat.ID, ThroughSeq: in.Chat.LastSeq}
	unread.AfterSeq, err = x.readBehind(ctx, max(cursor, in.Chat.ClearedSeq))
	if err == nil && in.Job.Kind != chat.JobConsolidation {
		unread.AfterSeq, err = x.skipOlder(ctx, unread)
	}
	for err == nil && unread.AfterSeq < unread.ThroughSeq && !x.yielded {
		unread.AfterSeq, err = x.readNext(ctx, unread)
	}
	return x.stored, errors.Join(append([]error{err}, x.givenUp...)...)
}

// skipOlder leaves all but the newest messages to a consolidation, and returns the seq that those follow.
func (x *run) skipOlder(ctx context.Context, unread chat.UnreadRange) (int64, error) {
	cost := func(m chat.Message) int {
		if m.Role == chat.RoleUser {
			return min(tokens.Estimate(m.Content.Text), x.batchTokens()/2)
		}
		return min(tokens.Estimate(m.Content.Text), maxContextTokens)
	}
	start, err := prompt.NewestWithin(ctx, x.Messages, x.caller, x.Chat.ID,
		unread.AfterSeq, unread.ThroughSeq, unaskedBatches*batchLimit, unaskedBatches*x.batchTokens(), cost)
	if err != nil || start == unread.AfterSeq {
		return start, err
	}
	return start, x.skip(ctx, unread.AfterSeq, start)
}

// skip records messages as unread, and moves the chat's cursor past them.
func (x *run) skip(ctx context.Context, after, through int64) error {
	if err := x.Unread.SetUnread(ctx, x.caller, chat.UnreadRange{ChatID: x.Chat.ID, AfterSeq: after, ThroughSeq: through}); err != nil {
		return err
	}
	return x.learn(ctx, fact.ExtractedFacts{ChatID: x.Chat.ID, ThroughSeq: through}, outcomeCounts{})
}

// readBehind reads what is unread behind the cursor, oldest first, and returns where the cursor then stands. That is the
// messages that were edited or came back to the current branch, and for a consolidation also those that earlier jobs left.
func (x *run) readBehind(ctx context.Context, cursor int64) (_ int64, err error) {
	asked, batches := x.Job.Kind == chat.JobConsolidation, 0
	unread := chat.UnreadRange{ChatID: x.Chat.ID}
	for len(x.givenUp) < maxUnreadable && !x.yielded && (asked || batches < unaskedBatches) {
		if unread, err = x.Unread.NextUnread(ctx, x.caller, unread); err != nil || unread.ThroughSeq == 0 {
			return cursor, err
		}
		switch {
		case unread.Changed && unread.AfterSeq >= cursor:
			// The cursor has yet to come to these.
			unread.AfterSeq = unread.ThroughSeq
			err = x.Unread.SetUnread(ctx, x.caller, unread)
		case unread.Changed || asked:
			unread.AfterSeq, err = x.readStored(ctx, unread)
			cursor, batches = max(cursor, unread.AfterSeq), batches+1
		default:
			unread.AfterSeq = unread.ThroughSeq
		}
		if err != nil {
			return cursor, err
		}
	}
	return cursor, nil
}

// readStored is readNext for a stored range, which it shortens by the batch that it reads.
func (x *run) readStored(ctx context.Context, whole chat.UnreadRange) (int64, error) {
	before, err := x.revisions(ctx, whole)
	if err != nil {
		return 0, err
	}
	rest, failures := whole, len(x.givenUp)
	if rest.AfterSeq, err = x.readNext(ctx, whole); err != nil {
		return 0, err
	}
	if rest.AfterSeq == rest.ThroughSeq && len(x.givenUp) > failures {
		return rest.AfterSeq, nil // A last batch that was given up has taken the range's place.
	}
	if err := x.Unread.SetUnread(ctx, x.caller, rest); err != nil {
		return 0, err
	}
	// A change made meanwhile has queued another job, but its range may be the one that was just shortened.
	after, err := x.revisions(ctx, whole)
	if err == nil && !maps.Equal(before, after) {
		whole.Changed = true
		err = x.Unread.SetUnread(ctx, x.caller, whole)
	}
	return rest.AfterSeq, err
}

// revisions returns, by seq, those of the first messages of a range on the current branch.
func (x *run) revisions(ctx context.Context, of chat.UnreadRange) (map[int64]int64, error) {
	page, err := x.Messages.ListMessages(ctx, x.caller, chat.MessageQuery{
		ChatID: x.Chat.ID, Ascending: true, AfterSeq: of.AfterSeq, BeforeSeq: of.ThroughSeq + 1, Limit: batchLimit, FirstChars: 1,
	})
	revisions := map[int64]int64{}
	for _, m := range page.Messages {
		revisions[m.Seq] = m.Revision
	}
	return revisions, err
}

// readNext reads the first batch of a range, and returns the seq that it got to. A batch that the
// model cannot answer is given up, or it would block all that follows and be paid for by every job.
func (x *run) readNext(ctx context.Context, unread chat.UnreadRange) (int64, error) {
	through, err := x.readBatch(ctx, unread)
	if errors.Is(err, llm.ErrOutputLimit) && x.count == batchLimit && through-unread.AfterSeq > 1 {
		x.count = int(min(through-unread.AfterSeq, batchLimit) / 2)
		through, err = x.readBatch(ctx, unread)
	}
	switch {
	case err == nil:
		x.yielded = x.ShouldYield()
		return through, nil
	case !llm.UnusableAnswer(err):
		return 0, err
	case errors.Is(err, errMalformedFacts) && x.Job.Kind == chat.JobExtraction && x.Job.Attempts == 0 && through == unread.ThroughSeq:
		return 0, ErrReadAgain
	}
	x.givenUp = append(x.givenUp, err)
	return through, x.skip(ctx, unread.AfterSeq, through)
}

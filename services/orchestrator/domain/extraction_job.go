package domain

import (
	"context"
	"errors"
	"fmt"

	"github.com/threadkeep/threadkeep/internal/tokens"
	chat "github.com/threadkeep/threadkeep/services/chat/domain"
	fact "github.com/threadkeep/threadkeep/services/fact/domain"
)

const (
	// A job that nobody asked for reads this many passages' worth of a chat's newest messages.
	unaskedPassages = 3
	// maxUnreadable is how many passages that were given up may fail again before a consolidation leaves the rest.
	maxUnreadable = 3
)

// errReadAgain is a first malformed answer about the end of a chat, which gets one more job.
var errReadAgain = fmt.Errorf("it is read once more: %w", errMalformedFacts)

// extract reads what is unread of the chat: all of it for a consolidation, and otherwise only the newest part.
func (r *jobRun) extract(ctx context.Context) error {
	if r.extractor == nil || !r.extractor.enabled() || !r.chat.Memory {
		return nil
	}
	model, err := r.parts.Models.Default()
	if err != nil {
		return err
	}
	x := &extraction{Extractor: r.extractor, run: r, caller: r.caller, chatID: r.chat.ID, room: model.promptTokens(), count: passageLimit}
	cursor, err := x.facts.ExtractedThrough(ctx, x.caller, chat.ChatRef{ChatID: x.chatID})
	if err != nil {
		return err
	}
	unread := chat.UnreadRange{ChatID: x.chatID, AfterSeq: max(cursor, r.chat.ClearedSeq), ThroughSeq: r.chat.LastSeq}
	if r.job.Kind == chat.JobConsolidation {
		err = x.readPassedOver(ctx)
	} else {
		unread.AfterSeq, err = x.passOverOlder(ctx, unread)
	}
	for err == nil && unread.AfterSeq < unread.ThroughSeq && !r.unfinished {
		unread.AfterSeq, err = x.readNext(ctx, unread)
	}
	return errors.Join(append([]error{err}, x.givenUp...)...)
}

// passOverOlder leaves all but the newest messages to a consolidation, and returns the seq that those follow.
func (x *extraction) passOverOlder(ctx context.Context, unread chat.UnreadRange) (int64, error) {
	cost := func(m chat.Message) int {
		if m.Role == chat.RoleUser {
			return min(tokens.Estimate(m.Content.Text), x.passageTokens()/2)
		}
		return min(tokens.Estimate(m.Content.Text), maxContextTokens)
	}
	start, err := x.run.newestWithin(ctx, unread.AfterSeq, unread.ThroughSeq, unaskedPassages*passageLimit, unaskedPassages*x.passageTokens(), cost)
	if err != nil || start == unread.AfterSeq {
		return start, err
	}
	return start, x.passOver(ctx, unread.AfterSeq, start)
}

// passOver records messages as unread, and moves the chat's cursor past them.
func (x *extraction) passOver(ctx context.Context, after, through int64) error {
	if err := x.run.parts.Queue.SetUnread(ctx, x.caller, chat.UnreadRange{ChatID: x.chatID, AfterSeq: after, ThroughSeq: through}); err != nil {
		return err
	}
	return x.learn(ctx, fact.ExtractedFacts{ChatID: x.chatID, ThroughSeq: through}, tally{})
}

// readPassedOver reads the messages that earlier jobs left, oldest first.
func (x *extraction) readPassedOver(ctx context.Context) (err error) {
	queue, unread := x.run.parts.Queue, chat.UnreadRange{ChatID: x.chatID}
	for len(x.givenUp) < maxUnreadable && !x.run.unfinished {
		if unread, err = queue.NextUnread(ctx, x.caller, unread); err != nil || unread.ThroughSeq == 0 {
			return err
		}
		failures := len(x.givenUp)
		if unread.AfterSeq, err = x.readNext(ctx, unread); err != nil {
			return err
		}
		// A last passage that was given up has taken the range's place.
		if unread.AfterSeq < unread.ThroughSeq || len(x.givenUp) == failures {
			if err := queue.SetUnread(ctx, x.caller, unread); err != nil {
				return err
			}
		}
	}
	return nil
}

// readNext reads the first passage of a range, and returns the seq that it got to. A passage that the
// model cannot answer is given up, or it would block all that follows and be paid for by every job.
func (x *extraction) readNext(ctx context.Context, unread chat.UnreadRange) (int64, error) {
	through, err := x.readPassage(ctx, unread)
	if errors.Is(err, errOutputLimit) && x.count == passageLimit && through-unread.AfterSeq > 1 {
		x.count = int(min(through-unread.AfterSeq, passageLimit) / 2)
		through, err = x.readPassage(ctx, unread)
	}
	job := x.run.job
	switch {
	case err == nil:
		x.run.yields()
		return through, nil
	case !unusableAnswer(err):
		return 0, err
	case errors.Is(err, errMalformedFacts) && job.Kind == chat.JobExtraction && job.Attempts == 0 && through == unread.ThroughSeq:
		return 0, errReadAgain
	}
	x.givenUp = append(x.givenUp, err)
	return through, x.passOver(ctx, unread.AfterSeq, through)
}

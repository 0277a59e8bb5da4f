package domain

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/threadkeep/threadkeep/internal/tokens"
	chat "github.com/threadkeep/threadkeep/services/chat/domain"
)

//go:embed prompts/summary.txt
var summaryInstructions string

const (
	// A compaction, which nobody asked for, reads only this much of the newest messages. Search covers the rest.
	maxCompactedMessages = 2 * historyPage
	maxCompactedTokens   = 2 * maxBatchTokens

	maxSummaryWords = 500
	// maxBatchTokens keeps each step short enough for a model to attend to all of it.
	maxBatchTokens = 24_000
	// maxReplyExcerpt is as much of a reply as is summarised. A user's message is read whole.
	maxReplyExcerpt = 1000
	// maxRereads bounds how often deletes may send a summary back to the start.
	maxRereads = 3
)

// compactIfDue queues a summary if the finished turn has left too much history.
func (l *toolLoop) compactIfDue(ctx context.Context, reply chat.Message) {
	uncovered := append(slices.Clone(l.parts.history.uncovered()), l.asked, reply)
	model, room := l.chain[0], l.prompt.historyRoom
	if model.Provider == ProviderBuiltin || l.prompt.budget.Dropped == 0 && !l.limits.overdue(uncovered, room) {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), leaseTTL/2)
	defer cancel()
	// The turn's own model writes it, since the caller may have chosen that for privacy.
	compaction := chat.Compaction{ChatID: l.chat.ID, Model: model.String(), ContextTokens: model.ContextTokens, HistoryTokens: room}
	if err := l.queue.QueueCompaction(ctx, l.store, compaction); err != nil {
		l.log.WarnContext(ctx, "the chat is not compacted until its next turn", "chat", l.chat.ID, "error", err)
	}
}

// overdue reports whether messages are too many, or will soon outgrow room.
func (l Limits) overdue(messages []chat.Message, room int) bool {
	return len(messages) > l.MaxHistory || logTokens(messages) > room*3/4
}

// compaction rolls one chat's summary forward.
type compaction struct {
	*jobRun

	chain []Profile
}

// consolidate reads the chat for facts, and summarises it to its end.
func (r *jobRun) consolidate(ctx context.Context) error {
	chain, err := r.parts.Models.catalog.chain("")
	if err != nil {
		return err
	}
	return compaction{jobRun: r, chain: chain}.cover(ctx, 0, r.chat.LastSeq)
}

// compact covers all but the newest messages, unless another job already has.
func (r *jobRun) compact(ctx context.Context) error {
	chats, limits, room := r.parts.Chats, r.parts.Limits, r.job.Compaction.HistoryTokens
	chain, err := r.parts.Models.catalog.chain(r.job.Compaction.Model)
	if err != nil {
		return err
	}
	// The turn may have found the window to be smaller than its profile says.
	chain[0].ContextTokens = min(chain[0].ContextTokens, r.job.Compaction.ContextTokens)
	chain[0].MaxOutputTokens = min(chain[0].MaxOutputTokens, chain[0].ContextTokens/3)

	summary, _, err := latestSummary(ctx, chats, r.caller, r.chat.ID)
	if err != nil {
		return err
	}
	page, err := chats.ListMessages(ctx, r.caller, chat.MessageQuery{ChatID: r.chat.ID, AfterSeq: summary.CoversSeq, Limit: limits.MaxHistory + 1})
	newestFirst := page.Messages
	if err != nil || len(newestFirst) == 0 || !limits.overdue(newestFirst, room) {
		return err
	}
	kept := min(limits.keptMessages(), len(newestFirst)-1)
	for kept > 0 && logTokens(newestFirst[:kept]) > room/3 {
		kept--
	}
	through := newestFirst[kept].Seq
	// The bound ignores the summary so far, which a delete may take away.
	after, err := r.newestWithin(ctx, 0, through, maxCompactedMessages, maxCompactedTokens, func(m chat.Message) int {
		return tokens.Estimate(excerpt(m))
	})
	if err != nil {
		return err
	}
	return compaction{jobRun: r, chain: chain}.cover(ctx, after, through)
}

// cover reads the chat for facts, and then adds to its summary the messages above after and up to through.
func (c compaction) cover(ctx context.Context, after, through int64) error {
	// A failure to extract does not stop the summary.
	unread := c.extract(ctx)
	for rereads := 0; !c.unfinished; {
		advanced, err := c.step(ctx, after, through)
		if errors.Is(err, chat.ErrSourcesDeleted) && rereads < maxRereads {
			rereads++
			continue
		}
		if err != nil || !advanced {
			return cmp.Or(err, unread)
		}
		c.summaries++
		c.yields()
	}
	return unread
}

// step stores one more summary, so that a long chat's progress survives a
// failure. It reports whether there was anything left to cover.
func (c compaction) step(ctx context.Context, after, through int64) (bool, error) {
	previous, read, err := latestSummary(ctx, c.parts.Chats, c.caller, c.chat.ID)
	if err != nil {
		return false, err
	}
	page, err := c.parts.Chats.ListMessages(ctx, c.caller, chat.MessageQuery{
		ChatID: c.chat.ID, Ascending: true, AfterSeq: max(previous.CoversSeq, after), BeforeSeq: through + 1, Limit: historyPage,
	})
	if err != nil || len(page.Messages) == 0 {
		return false, err
	}

	// A third each for the summary so far and for the messages leaves room for
	// the instructions, and for an estimate that is too low.
	third := c.chain[0].promptTokens() / 3
	passages, covers := batch(page.Messages, min(third, maxBatchTokens))
	summary := chat.Draft{
		Role: chat.RoleSystem, Kind: chat.KindSummary, CoversSeq: covers, Content: chat.Content{Text: previous.Content.Text}, Usage: &chat.Usage{},
	}
	for _, passage := range passages {
		if err := c.fold(ctx, &summary, passage, third); err != nil {
			return false, err
		}
	}
	_, err = c.parts.Chats.Append(ctx, c.caller, chat.Append{ChatID: c.chat.ID, Drafts: []chat.Draft{summary}, ReadAtRevision: read.Revision})
	return true, err
}

// fold rewrites the summary, in about limit tokens, to take in a passage.
func (c compaction) fold(ctx context.Context, summary *chat.Draft, passage string, limit int) error {
	if soFar := summary.Content.Text; soFar != "" {
		passage = Enclose("summary", tokens.Clip(soFar, limit)) + "\n\n" + passage
	}
	const tokensPerWord = 3 // Twice the usual rate, since models overshoot.
	most := min(maxSummaryWords, min(limit, c.chain[0].MaxOutputTokens)/tokensPerWord)
	// A summary that was cut off has lost its end, and so covers nothing.
	for _, words := range []int{most, most / 2} {
		request := Ask(fmt.Sprintf(summaryInstructions, words), passage)
		answer, err := c.parts.Models.generate(ctx, c.span, generation{chain: c.chain, request: func(Profile) (Request, error) { return request, nil }})
		if err != nil {
			return err
		}
		summary.Usage.InputTokens += answer.Usage.InputTokens
		summary.Usage.OutputTokens += answer.Usage.OutputTokens
		switch {
		case answer.Finish == FinishRefusal || answer.Text == "":
			return errUnusableAnswer.Saying("The model declined to write a summary.")
		case answer.Finish == FinishStop:
			summary.Content.Text = strings.TrimSpace(answer.Text)
			summary.Provider, summary.Model = string(answer.chain[0].Provider), answer.chain[0].Name
			return nil
		}
	}
	return errUnusableAnswer.Saying("The summary did not end within the model's output limit.")
}

// excerpt is as much of a message as is summarised.
func excerpt(m chat.Message) string {
	if m.Role == chat.RoleAssistant {
		return tokens.Clip(spoken(m), maxReplyExcerpt)
	}
	return spoken(m)
}

// batch returns the leading messages that fit in limit tokens as one passage,
// and the last seq among them. A first message that is longer becomes several passages.
func batch(messages []chat.Message, limit int) (passages []string, covers int64) {
	var passage strings.Builder
	room := limit
	for i, m := range messages {
		text := excerpt(m)
		entry := func(text string) string { return Enclose("message", string(m.Role)+": "+text) + "\n" }
		if room -= tokens.Estimate(entry(text)); room >= 0 {
			passage.WriteString(entry(text))
			covers = m.Seq
			continue
		}
		if i > 0 {
			break
		}
		for text != "" {
			piece := tokens.Clip(text, limit)
			passages, text = append(passages, entry(piece)), text[len(piece):]
		}
		return passages, m.Seq
	}
	return []string{passage.String()}, covers
}

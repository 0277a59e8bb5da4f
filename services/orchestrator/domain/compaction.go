package domain

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/threadkeep/threadkeep/pkg/tokens"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	chat "github.com/threadkeep/threadkeep/services/chat/domain"
)

//go:embed prompts/summary.txt
var summaryInstructions string

const (
	jobCompaction    = "compaction"
	jobConsolidation = "consolidation"

	maxSummaryWords = 500
	// maxBatchTokens keeps each step short enough for a model to attend to all of it.
	maxBatchTokens = 24_000
	// maxReplyExcerpt is as much of a reply as is summarised. A user's message is read whole.
	maxReplyExcerpt = 1000
	// maxRereads bounds how often deletes may send a summary back to the start.
	maxRereads = 3
)

// Consolidate has a chat summarised to its end, and its observers catch up, in the background.
func (s *Service) Consolidate(ctx context.Context, caller access.Caller, chatID string) error {
	found, err := s.chats.GetChat(ctx, caller, chat.ChatRef{ChatID: chatID})
	if err != nil {
		return err
	}
	chain, err := s.models.catalog.chain("")
	if err != nil {
		return err
	}
	c := compaction{Service: s, tenant: caller.Tenant, chat: found, chain: chain}
	return s.jobs.Submit(Job{Name: jobConsolidation, Tenant: caller.Tenant, Chat: found, Run: func(ctx context.Context, span ISpan) error {
		now, err := s.chats.GetChat(ctx, c.store(), chat.ChatRef{ChatID: chatID})
		if err != nil {
			return err
		}
		c.chat = now
		return c.cover(ctx, span, now.LastSeq)
	}})
}

// compactIfDue queues a summary if the finished turn has left too much history.
func (l *toolLoop) compactIfDue(reply chat.Message) {
	uncovered := append(slices.Clone(l.parts.history.uncovered()), l.asked, reply)
	room := l.prompt.historyRoom
	if l.chain[0].Provider == ProviderBuiltin || l.prompt.budget.Dropped == 0 && !l.limits.overdue(uncovered, room) {
		return
	}
	// The turn's own models write it, since the caller may have chosen them for privacy.
	c := compaction{Service: l.Service, tenant: l.caller.Tenant, chat: l.chat, chain: l.chain}
	// A refusal is counted, and the next turn asks again.
	_ = l.jobs.Submit(Job{Name: jobCompaction, Tenant: c.tenant, Chat: c.chat, Run: func(ctx context.Context, span ISpan) error {
		return c.shorten(ctx, span, room)
	}})
}

// overdue reports whether messages are too many, or will soon outgrow room.
func (l Limits) overdue(messages []chat.Message, room int) bool {
	return len(messages) > l.MaxHistory || logTokens(messages) > room*3/4
}

// compaction rolls one chat's summary forward.
type compaction struct {
	*Service

	tenant access.Tenant
	chat   chat.Chat
	chain  []Profile
}

func (c compaction) store() access.Caller { return access.TenantCaller(c.tenant) }

// shorten covers all but the newest messages, unless another job already has.
func (c compaction) shorten(ctx context.Context, span ISpan, room int) error {
	summary, now, err := latestSummary(ctx, c.chats, c.store(), c.chat.ID)
	if err != nil {
		return err
	}
	page, err := c.chats.ListMessages(ctx, c.store(), chat.MessageQuery{
		ChatID: c.chat.ID, AfterSeq: summary.CoversSeq, Limit: c.limits.MaxHistory + 1,
	})
	if err != nil || !c.limits.overdue(page.Messages, room) {
		return err
	}
	newestFirst := page.Messages
	kept := min(c.limits.keptMessages(), len(newestFirst)-1)
	for kept > 0 && logTokens(newestFirst[:kept]) > room/3 {
		kept--
	}
	if kept < 0 {
		return nil
	}
	c.chat = now
	return c.cover(ctx, span, newestFirst[kept].Seq)
}

// cover lets the observers read the chat, and then summarises it through a seq.
func (c compaction) cover(ctx context.Context, span ISpan, through int64) error {
	var failures []error
	for _, observer := range c.observers {
		failures = append(failures, observer.Consolidate(ctx, span, c.tenant, c.chat))
	}
	for rereads := 0; ; {
		advanced, err := c.step(ctx, span, through)
		if errors.Is(err, chat.ErrSourcesDeleted) && rereads < maxRereads {
			rereads++
			continue
		}
		if err != nil || !advanced {
			return errors.Join(append(failures, err)...)
		}
	}
}

// step stores one more summary, so that a long chat's progress survives a
// failure. It reports whether there was anything left to cover.
func (c compaction) step(ctx context.Context, span ISpan, through int64) (bool, error) {
	previous, read, err := latestSummary(ctx, c.chats, c.store(), c.chat.ID)
	if err != nil {
		return false, err
	}
	page, err := c.chats.ListMessages(ctx, c.store(), chat.MessageQuery{
		ChatID: c.chat.ID, Ascending: true, AfterSeq: previous.CoversSeq, BeforeSeq: through + 1, Limit: historyPage,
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
		if err := c.fold(ctx, span, &summary, passage, third); err != nil {
			return false, err
		}
	}
	_, err = c.chats.Append(ctx, c.store(), chat.Append{ChatID: c.chat.ID, Drafts: []chat.Draft{summary}, ReadAtRevision: read.Revision})
	return true, err
}

// fold rewrites the summary, in about limit tokens, to take in a passage.
func (c compaction) fold(ctx context.Context, span ISpan, summary *chat.Draft, passage string, limit int) error {
	if soFar := summary.Content.Text; soFar != "" {
		passage = Enclose("summary", tokens.Clip(soFar, limit)) + "\n\n" + passage
	}
	const tokensPerWord = 3 // Twice the usual rate, since models overshoot.
	most := min(maxSummaryWords, min(limit, c.chain[0].MaxOutputTokens)/tokensPerWord)
	// A summary that was cut off has lost its end, and so covers nothing.
	for _, words := range []int{most, most / 2} {
		request := Ask(fmt.Sprintf(summaryInstructions, words), passage)
		answer, err := c.models.generate(ctx, span, generation{chain: c.chain, request: func(Profile) (Request, error) { return request, nil }})
		if err != nil {
			return err
		}
		summary.Usage.InputTokens += answer.Usage.InputTokens
		summary.Usage.OutputTokens += answer.Usage.OutputTokens
		switch {
		case answer.Finish == FinishRefusal || answer.Text == "":
			return ErrModelUnavailable.Saying("The model declined to write a summary.")
		case answer.Finish == FinishStop:
			summary.Content.Text = strings.TrimSpace(answer.Text)
			summary.Provider, summary.Model = string(answer.chain[0].Provider), answer.chain[0].Name
			return nil
		}
	}
	return ErrModelUnavailable.Saying("The summary did not end within the model's output limit.")
}

// batch returns the leading messages that fit in limit tokens as one passage,
// and the last seq among them. A first message that is longer becomes several passages.
func batch(messages []chat.Message, limit int) (passages []string, covers int64) {
	var passage strings.Builder
	room := limit
	for i, m := range messages {
		text := spoken(m)
		if m.Role == chat.RoleAssistant {
			text = tokens.Clip(text, maxReplyExcerpt)
		}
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

package jobs

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"strings"

	"github.com/threadkeep/threadkeep/internal/tokens"
	chat "github.com/threadkeep/threadkeep/services/chat/domain"
	"github.com/threadkeep/threadkeep/services/orchestrator/domain"
	"github.com/threadkeep/threadkeep/services/orchestrator/llm"
	"github.com/threadkeep/threadkeep/services/orchestrator/prompt"
)

//go:embed summary.txt
var summaryInstructions string

const (
	// A compaction, which nobody asked for, reads only this much of the newest messages. Search covers the rest.
	maxCompactedMessages = 2 * prompt.PageSize
	maxCompactedTokens   = 2 * maxBatchTokens

	maxSummaryWords = 500
	// maxBatchTokens keeps each step short enough for a model to attend to all of it.
	maxBatchTokens = 24_000
	// maxReplyExcerpt is as much of a reply, or of a tool's message, as is summarised. A user's message is read whole.
	maxReplyExcerpt = 1000
	// maxRereads bounds how often deletes may send a summary back to the start.
	maxRereads = 3
)

// compaction rolls one chat's summary forward.
type compaction struct {
	*jobRun

	chain []domain.Profile
}

// consolidate reads the chat for facts, and summarises it to its end.
func (r *jobRun) consolidate(ctx context.Context) error {
	chain, err := r.Models.Chain(r.memory.Model)
	if err != nil {
		return err
	}
	return compaction{jobRun: r, chain: chain}.extractAndSummarise(ctx, 0, r.chat.LastSeq)
}

// compact covers all but the newest messages, unless another job already has.
func (r *jobRun) compact(ctx context.Context) error {
	limits, room := r.Limits, r.job.Compaction.HistoryTokens
	chain, err := r.Models.Chain(cmp.Or(r.memory.Model, r.job.Compaction.Model))
	if err != nil {
		return err
	}
	if r.memory.Model == "" {
		// The turn may have found the window to be smaller than its profile says.
		chain[0].ContextTokens = min(chain[0].ContextTokens, r.job.Compaction.ContextTokens)
	}
	chain[0].MaxOutputTokens = min(chain[0].MaxOutputTokens, chain[0].ContextTokens/3)

	summary, read, err := prompt.LatestSummary(ctx, r.Messages, r.caller, r.chat.ID)
	if err != nil {
		return err
	}
	page, err := r.Messages.ListMessages(ctx, r.caller, chat.MessageQuery{ChatID: r.chat.ID, AfterSeq: summary.CoversSeq, Window: true, Limit: limits.MaxHistory + 1})
	newestFirst := page.Messages
	if err != nil || len(newestFirst) == 0 || !prompt.NeedsSummary(newestFirst, limits.MaxHistory, room) {
		return err
	}
	kept := min(limits.KeptMessages(), len(newestFirst)-1)
	for kept > 0 && prompt.MessageTokens(newestFirst[:kept]) > room/3 {
		kept--
	}
	through := newestFirst[kept].Seq
	// The bound ignores the summary so far, which a delete may take away.
	after, err := prompt.NewestWithin(ctx, r.Messages, r.caller, r.chat.ID, read.WindowAfterSeq, through, maxCompactedMessages, maxCompactedTokens, func(m chat.Message) int {
		return tokens.Estimate(excerpt(m))
	})
	if err != nil {
		return err
	}
	return compaction{jobRun: r, chain: chain}.extractAndSummarise(ctx, after, through)
}

// extractAndSummarise reads the chat for facts, and then adds to its summary the messages above after and up to through.
func (c compaction) extractAndSummarise(ctx context.Context, after, through int64) error {
	// A failure to extract does not stop the summary.
	extractErr := c.extract(ctx)
	for rereads := 0; !c.unfinished; {
		advanced, err := c.step(ctx, after, through)
		if errors.Is(err, chat.ErrSourcesDeleted) && rereads < maxRereads {
			rereads++
			continue
		}
		if err != nil || !advanced {
			return cmp.Or(err, extractErr)
		}
		c.summaries++
		c.shouldYield()
	}
	return extractErr
}

// step stores one more summary, so that a long chat's progress survives a
// failure. It reports whether there was anything left to cover.
func (c compaction) step(ctx context.Context, after, through int64) (bool, error) {
	previous, read, err := prompt.LatestSummary(ctx, c.Messages, c.caller, c.chat.ID)
	if err != nil {
		return false, err
	}
	page, err := c.Messages.ListMessages(ctx, c.caller, chat.MessageQuery{
		ChatID: c.chat.ID, Ascending: true, AfterSeq: max(previous.CoversSeq, after), BeforeSeq: through + 1, Window: true, Limit: prompt.PageSize,
	})
	if err != nil || len(page.Messages) == 0 {
		return false, err
	}

	// A third each for the summary so far and for the messages leaves room for
	// the instructions, and for an estimate that is too low.
	third := c.chain[0].PromptTokens() / 3
	batches, covers := nextBatches(page.Messages, min(third, maxBatchTokens))
	summary := chat.Draft{
		Role: chat.RoleSystem, Kind: chat.KindSummary, CoversSeq: covers, Content: chat.Content{Text: previous.Content.Text}, Usage: &chat.Usage{},
		Metadata: prompt.SummaryMetadata(read),
	}
	for _, batch := range batches {
		if err := c.extendSummary(ctx, &summary, batch, third); err != nil {
			return false, err
		}
	}
	_, err = c.Messages.Append(ctx, c.caller, chat.Append{ChatID: c.chat.ID, Drafts: []chat.Draft{summary}, ReadAtRevision: read.Revision})
	return true, err
}

// extendSummary rewrites the summary, in about limit tokens, to take in a batch.
func (c compaction) extendSummary(ctx context.Context, summary *chat.Draft, batch string, limit int) error {
	if soFar := summary.Content.Text; soFar != "" {
		batch = prompt.Enclose("summary", tokens.Clip(soFar, limit)) + "\n\n" + batch
	}
	const tokensPerWord = 3 // Twice the usual rate, since models overshoot.
	most := min(maxSummaryWords, min(limit, c.chain[0].MaxOutputTokens)/tokensPerWord)
	// A summary that was cut off has lost its end, and so covers nothing.
	for _, words := range []int{most, most / 2} {
		request := domain.Ask(prompt.ForAgent(fmt.Sprintf(summaryInstructions, words), c.memory), batch)
		answer, err := c.Models.Generate(ctx, c.span, llm.Generation{Chain: c.chain, Request: func(domain.Profile) (domain.Request, error) { return request, nil }})
		if err != nil {
			return err
		}
		summary.Usage.InputTokens += answer.Usage.InputTokens
		summary.Usage.OutputTokens += answer.Usage.OutputTokens
		switch {
		case answer.Finish == domain.FinishRefusal || answer.Text == "":
			return domain.ErrUnusableAnswer.Saying("The model declined to write a summary.")
		case answer.Finish == domain.FinishStop:
			summary.Content.Text = strings.TrimSpace(answer.Text)
			summary.Provider, summary.Model = string(answer.Chain[0].Provider), answer.Chain[0].Name
			return nil
		}
	}
	return domain.ErrUnusableAnswer.Saying("The summary did not end within the model's output limit.")
}

// excerpt is as much of a message as is summarised.
func excerpt(m chat.Message) string {
	if m.Role == chat.RoleAssistant || m.Role == chat.RoleTool {
		return tokens.Clip(prompt.Transcript(m), maxReplyExcerpt)
	}
	return prompt.Transcript(m)
}

// nextBatches returns the leading messages that fit in limit tokens as one batch,
// and the last seq among them. A first message that is longer becomes several batches.
func nextBatches(messages []chat.Message, limit int) (batches []string, covers int64) {
	var batch strings.Builder
	room := limit
	for i, m := range messages {
		text := excerpt(m)
		entry := func(text string) string { return prompt.Enclose("message", string(m.Role)+": "+text) + "\n" }
		if room -= tokens.Estimate(entry(text)); room >= 0 {
			batch.WriteString(entry(text))
			covers = m.Seq
			continue
		}
		if i > 0 {
			break
		}
		for text != "" {
			piece := tokens.Clip(text, limit)
			batches, text = append(batches, entry(piece)), text[len(piece):]
		}
		return batches, m.Seq
	}
	return []string{batch.String()}, covers
}

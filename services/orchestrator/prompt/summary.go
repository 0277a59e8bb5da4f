package prompt

import (
	"context"
	"encoding/json"

	access "github.com/threadkeep/threadkeep/services/access/domain"
	chat "github.com/threadkeep/threadkeep/services/chat/domain"
	"github.com/threadkeep/threadkeep/services/orchestrator/domain"
)

// maxSummariesTried bounds the search among the summaries of other branches and windows.
const maxSummariesTried = 8

// summaryMetadata says where a summary of ours starts.
type summaryMetadata struct {
	WindowAfterSeq int64 `json:"windowAfterSeq"`
}

// SummaryMetadata returns the metadata of a summary that is written for a chat as it is now.
func SummaryMetadata(of chat.Chat) json.RawMessage {
	if of.WindowAfterSeq == 0 {
		return nil
	}
	encoded, _ := json.Marshal(summaryMetadata{of.WindowAfterSeq}) // It holds only a number.
	return encoded
}

// startsAtWindow reports whether a summary covers the chat's window from its start, and nothing before it.
// A caller's own summary, which has no usage, does if it was stored since the window last moved.
func startsAtWindow(summary chat.Message, of chat.Chat) bool {
	if summary.Usage == nil {
		return summary.Seq > of.WindowMovedSeq
	}
	var metadata summaryMetadata
	_ = json.Unmarshal(summary.Metadata, &metadata) // Most have none.
	return metadata.WindowAfterSeq == of.WindowAfterSeq
}

// LatestSummary returns the newest summary of a chat's current branch and window, or a zero message.
func LatestSummary(ctx context.Context, store domain.IMessageGateway, caller access.Caller, chatID string) (chat.Message, chat.Chat, error) {
	query := chat.MessageQuery{ChatID: chatID, Kinds: []chat.Kind{chat.KindSummary}, Window: true, Limit: 1}
	page, err := store.ListMessages(ctx, caller, query)
	if err != nil {
		return chat.Message{}, chat.Chat{}, err
	}
	of, candidates := page.Chat, page.Messages
	if of.Branched || len(candidates) > 0 && !startsAtWindow(candidates[0], of) {
		// A summary leaves the branch with the message that it was stored after, though it covers only older ones.
		query.AllBranches, query.Limit = true, maxSummariesTried
		if page, err = store.ListMessages(ctx, caller, query); err != nil {
			return chat.Message{}, of, err
		}
		candidates = append(page.Messages, candidates...)
	}
	for _, summary := range candidates {
		// One that names its parent and covers nothing was stored on an empty branch.
		if summary.CoversSeq == 0 && summary.ParentSeq == nil {
			summary.CoversSeq = summary.Seq
		}
		if !startsAtWindow(summary, of) {
			continue
		}
		if usable, err := coversBranch(ctx, store, caller, summary); usable || err != nil {
			return summary, of, err
		}
	}
	return chat.Message{}, of, nil
}

// coversBranch reports whether the last message that a summary covers, and so all of them, are on the current branch.
func coversBranch(ctx context.Context, store domain.IMessageGateway, caller access.Caller, summary chat.Message) (bool, error) {
	if !summary.OffBranch {
		return true, nil
	}
	page, err := store.ListMessages(ctx, caller, chat.MessageQuery{
		ChatID: summary.ChatID, Ascending: true, AfterSeq: summary.CoversSeq - 1, BeforeSeq: summary.CoversSeq + 1, Limit: 1, FirstChars: 1,
	})
	return summary.Usage != nil && len(page.Messages) > 0, err
}

package domain

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	access "github.com/threadkeep/threadkeep/services/access/domain"
	chat "github.com/threadkeep/threadkeep/services/chat/domain"
)

const (
	// maxLoadedMessages bounds what a turn reads of a long chat that has no summary yet.
	maxLoadedMessages = 1000
	historyPage       = 250
	// maxNotices keeps a long outage from filling the prompt with one sentence.
	maxNotices = 3

	// noReply stands where a turn left no text, so that its request does not run into the next one.
	noReply = "[This message got no reply.]"
)

// history is what a prompt can draw on from a chat.
type history struct {
	// summary is zero if the chat has none.
	summary chat.Message
	// instructions are the texts of the chat's system messages, oldest first and each once.
	instructions []string
	// messages are oldest first, and leave out the one being answered.
	messages []chat.Message
	// notices are the failures that no complete reply has followed, oldest first.
	notices []chat.Message
	// unread is at most how many older messages neither the summary covers nor were read.
	unread int
}

// uncovered returns the messages that the summary does not cover.
func (h history) uncovered() []chat.Message {
	covered := 0
	for covered < len(h.messages) && h.messages[covered].Seq <= h.summary.CoversSeq {
		covered++
	}
	return h.messages[covered:]
}

// latestSummary returns a zero message if the chat has no summary.
func latestSummary(ctx context.Context, chats IChatGateway, caller access.Caller, chatID string) (chat.Message, chat.Chat, error) {
	page, err := chats.ListMessages(ctx, caller, chat.MessageQuery{ChatID: chatID, Kinds: []chat.Kind{chat.KindSummary}, Limit: 1})
	if err != nil || len(page.Messages) == 0 {
		return chat.Message{}, page.Chat, err
	}
	summary := page.Messages[0]
	if summary.CoversSeq == 0 {
		summary.CoversSeq = summary.Seq
	}
	return summary, page.Chat, nil
}

// readHistory reads back from the end of a chat to where its summary takes
// over, or until no window could hold more.
func (s *Service) readHistory(ctx context.Context, caller access.Caller, asked chat.Message, window int) (history, error) {
	var h history
	var page chat.MessagePage
	query := chat.MessageQuery{
		ChatID: asked.ChatID,
		Kinds:  []chat.Kind{chat.KindMessage, chat.KindHandoff, chat.KindFailure},
		// One page is enough whenever compaction has kept up.
		Limit: s.limits.MaxHistory + s.limits.keptMessages(),
	}
	reads, readCtx := errgroup.WithContext(ctx)
	reads.Go(func() (err error) {
		h.summary, _, err = latestSummary(readCtx, s.chats, caller, asked.ChatID)
		return err
	})
	reads.Go(func() (err error) {
		page, err = s.chats.ListMessages(readCtx, caller, query)
		return err
	})
	reads.Go(func() (err error) {
		h.instructions, err = readInstructions(readCtx, s.chats, caller, asked.ChatID, window)
		return err
	})
	if err := reads.Wait(); err != nil {
		return history{}, err
	}

	newestFirst := page.Messages
	for page.More {
		query.BeforeSeq, query.Limit = newestFirst[len(newestFirst)-1].Seq, historyPage
		left := int(query.BeforeSeq - 1 - h.summary.CoversSeq)
		if left <= 0 {
			break
		}
		// Twice the window, since fitting passes over long replies for older requests.
		if len(newestFirst) >= maxLoadedMessages || logTokens(newestFirst) > 2*window {
			h.unread = left
			break
		}
		var err error
		query.AfterSeq = h.summary.CoversSeq
		if page, err = s.chats.ListMessages(ctx, caller, query); err != nil {
			return history{}, err
		}
		newestFirst = append(newestFirst, page.Messages...)
	}
	h.sort(newestFirst, asked, s.limits.keptMessages())
	return h, nil
}

// readInstructions reads a chat's system messages, however old, until no window could hold them.
func readInstructions(ctx context.Context, chats IChatGateway, caller access.Caller, chatID string, window int) (texts []string, err error) {
	query := chat.MessageQuery{ChatID: chatID, Kinds: []chat.Kind{chat.KindMessage}, Role: chat.RoleSystem, Limit: historyPage}
	seen := map[string]bool{"": true}
	for page := (chat.MessagePage{More: true}); page.More && window >= 0; {
		if page, err = chats.ListMessages(ctx, caller, query); err != nil {
			return nil, err
		}
		for _, m := range page.Messages {
			if text := spoken(m); !seen[text] {
				seen[text], texts, window = true, append(texts, text), window-textTokens(text)
			}
			query.BeforeSeq = m.Seq
		}
	}
	slices.Reverse(texts)
	return texts, nil
}

// sort files a chat's entries under messages and notices. It keeps covered
// messages only to make up the number that a prompt always has verbatim.
func (h *history) sort(newestFirst []chat.Message, asked chat.Message, kept int) {
	answered := false
	// replied says, of each message that had a turn, whether that left any text.
	replied := map[int64]bool{}
	for _, m := range newestFirst {
		if m.ReplyToSeq != 0 {
			replied[m.ReplyToSeq] = replied[m.ReplyToSeq] || m.Kind != chat.KindFailure && spoken(m) != ""
		}
		switch {
		case m.Kind == chat.KindFailure:
			if !answered && len(h.notices) < maxNotices {
				h.notices = append(h.notices, m)
			}
		case m.Seq == asked.Seq, m.ReplyToSeq == asked.Seq:
			// A retry starts afresh, without what its earlier attempts wrote.
		case m.Role == chat.RoleSystem && m.Kind == chat.KindMessage:
			// It is among the instructions.
		case spoken(m) != "" && (m.Seq > h.summary.CoversSeq || len(h.messages) < kept):
			if spoke, tried := replied[m.Seq]; tried && !spoke {
				h.messages = append(h.messages, chat.Message{Seq: m.Seq, Draft: chat.Draft{Role: chat.RoleAssistant, Content: chat.Content{Text: noReply}}})
			}
			h.messages = append(h.messages, m)
		}
		answered = answered || isCompleteReply(m)
	}
	slices.Reverse(h.messages)
	slices.Reverse(h.notices)
}

func isCompleteReply(m chat.Message) bool {
	return m.Kind == chat.KindMessage && m.Role == chat.RoleAssistant && m.Status == chat.StatusComplete
}

// spoken is a message as a model reads it, or "" if it says nothing.
func spoken(m chat.Message) string {
	var lines []string
	if strings.TrimSpace(m.Content.Text) != "" {
		lines = append(lines, m.Content.Text)
	}
	for _, file := range m.Content.Attachments {
		lines = append(lines, fmt.Sprintf("[Attachment %q, %s: %s]", file.Name, file.MediaType, file.URL))
	}
	text := strings.Join(lines, "\n")
	switch {
	case text == "":
		return ""
	case m.Kind == chat.KindHandoff:
		return Enclose("handoff_context", text)
	case m.Status == chat.StatusInterrupted:
		return text + "\n[This reply was interrupted.]"
	case m.Role == chat.RoleUser && m.Name != "":
		return m.Name + ": " + text
	default:
		return text
	}
}

func logTokens(messages []chat.Message) int {
	total := 0
	for _, m := range messages {
		total += textTokens(spoken(m))
	}
	return total
}

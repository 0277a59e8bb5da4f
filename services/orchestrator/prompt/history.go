package prompt

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	access "github.com/threadkeep/threadkeep/services/access/domain"
	chat "github.com/threadkeep/threadkeep/services/chat/domain"
	"github.com/threadkeep/threadkeep/services/orchestrator/domain"
)

const (
	// maxLoadedMessages bounds what a turn reads of a long chat that has no summary yet.
	maxLoadedMessages = 1000
	// PageSize is how many messages are read at a time.
	PageSize = 250
	// maxNotices keeps a long outage from filling the prompt with one sentence.
	maxNotices = 3

	// noReply stands where a turn left no text, so that its request does not run into the next one.
	noReply     = "[This message got no reply.]"
	interrupted = "[This reply was interrupted.]"
)

// History is what a prompt can draw on from a chat.
type History struct {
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
	// given has an item for each message of a history that the caller sent.
	given []givenMessage
}

// givenMessage is worked out once, since a caller's history may be long and is fitted several times.
type givenMessage struct {
	expanded []domain.PromptMessage
	cost     int
}

// GivenHistory returns a caller's own messages, which come before the chat's message at askedSeq.
func GivenHistory(messages []chat.Message, askedSeq int64) History {
	h := History{messages: slices.Clone(messages), given: make([]givenMessage, len(messages))}
	for i, m := range messages {
		// Notes and other branches make the true seq lower, so recall may repeat a message but never misses one.
		h.messages[i].Seq = max(askedSeq-int64(len(messages)-i), 1)
		expanded := ExpandWhole(m)
		h.given[i] = givenMessage{expanded: expanded, cost: expandedCost(expanded)}
	}
	return h
}

// WithInstructions returns the history with the texts of a chat's system messages.
func (h History) WithInstructions(texts []string) History {
	h.instructions = texts
	return h
}

// Given reports whether the caller keeps the history, so that a summary would be of no use.
func (h History) Given() bool { return h.given != nil }

func (h History) expand(i int) []domain.PromptMessage {
	if h.Given() {
		return h.given[i].expanded
	}
	return Expand(h.messages[i])
}

func (h History) cost(i int) int {
	if h.Given() {
		return h.given[i].cost
	}
	return messageCost(h.messages[i])
}

// Uncovered returns the messages that the summary does not cover.
func (h History) Uncovered() []chat.Message {
	covered := 0
	for covered < len(h.messages) && h.messages[covered].Seq <= h.summary.CoversSeq {
		covered++
	}
	return h.messages[covered:]
}

// EndsInPause reports whether the last message before the one being answered was waiting for the caller's tools.
func (h History) EndsInPause() bool {
	return len(h.messages) > 0 && h.messages[len(h.messages)-1].Status == chat.StatusAwaitingTools
}

// ReadHistory reads back along a chat's current branch to where its summary takes over, or until
// no window could hold more. It starts before beforeSeq, or at the end if that is zero.
func ReadHistory(
	ctx context.Context, store domain.IMessageGateway, caller access.Caller, asked chat.Message, beforeSeq int64, limits domain.Limits, window int,
) (History, error) {
	var h History
	var page chat.MessagePage
	query := chat.MessageQuery{
		ChatID: asked.ChatID, BeforeSeq: beforeSeq, Window: true,
		Kinds: []chat.Kind{chat.KindMessage, chat.KindHandoff, chat.KindFailure},
		// One page is enough whenever compaction has kept up.
		Limit: limits.MaxHistory + limits.KeptMessages(),
	}
	reads, readCtx := errgroup.WithContext(ctx)
	reads.Go(func() (err error) {
		h.summary, _, err = LatestSummary(readCtx, store, caller, asked.ChatID)
		return err
	})
	reads.Go(func() (err error) {
		page, err = store.ListMessages(readCtx, caller, query)
		return err
	})
	reads.Go(func() (err error) {
		h.instructions, err = ReadInstructions(readCtx, store, caller, asked.ChatID, window)
		return err
	})
	if err := reads.Wait(); err != nil {
		return History{}, err
	}

	newestFirst := page.Messages
	for page.More {
		query.BeforeSeq, query.Limit = newestFirst[len(newestFirst)-1].Seq, PageSize
		left := int(query.BeforeSeq - 1 - max(h.summary.CoversSeq, page.Chat.WindowAfterSeq))
		if left <= 0 {
			break
		}
		// Twice the window, since fitting passes over long replies for older requests.
		if len(newestFirst) >= maxLoadedMessages || MessageTokens(newestFirst) > 2*window {
			h.unread = left
			break
		}
		var err error
		query.AfterSeq = h.summary.CoversSeq
		if page, err = store.ListMessages(ctx, caller, query); err != nil {
			return History{}, err
		}
		newestFirst = append(newestFirst, page.Messages...)
	}
	h.classify(newestFirst, asked, limits.KeptMessages())
	return h, nil
}

// ReadInstructions reads a chat's system messages, however old, until no window could hold them.
func ReadInstructions(ctx context.Context, store domain.IMessageGateway, caller access.Caller, chatID string, window int) (texts []string, err error) {
	query := chat.MessageQuery{ChatID: chatID, Kinds: []chat.Kind{chat.KindMessage}, Role: chat.RoleSystem, Instructions: true, Limit: PageSize}
	seen := map[string]bool{"": true}
	for page := (chat.MessagePage{More: true}); page.More && window >= 0; {
		if page, err = store.ListMessages(ctx, caller, query); err != nil {
			return nil, err
		}
		for _, m := range page.Messages {
			if text := MessageText(m); !seen[text] {
				seen[text], texts, window = true, append(texts, text), window-domain.TextTokens(text)
			}
			query.BeforeSeq = m.Seq
		}
	}
	slices.Reverse(texts)
	return texts, nil
}

// classify divides a chat's entries into messages and notices. It keeps covered
// messages only to make up the number that a prompt always has verbatim.
func (h *History) classify(newestFirst []chat.Message, asked chat.Message, kept int) {
	answered := false
	// replied says, of each message that had a turn, whether that left any text.
	replied := map[int64]bool{}
	for _, m := range newestFirst {
		if m.ReplyToSeq != 0 {
			replied[m.ReplyToSeq] = replied[m.ReplyToSeq] || m.Kind != chat.KindFailure && len(Expand(m)) > 0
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
		case len(Expand(m)) > 0 && (m.Seq > h.summary.CoversSeq || len(h.messages) < kept):
			if spoke, tried := replied[m.Seq]; tried && !spoke {
				h.messages = append(h.messages, chat.Message{Seq: m.Seq, Draft: chat.Draft{Role: chat.RoleAssistant, Content: chat.Content{Text: noReply}}})
			}
			h.messages = append(h.messages, m)
		}
		answered = answered || domain.IsCompleteReply(m)
	}
	slices.Reverse(h.messages)
	slices.Reverse(h.notices)
}

// MessageText is the text of a message as a model reads it, or "" if it says nothing.
func MessageText(m chat.Message) string {
	var lines []string
	if strings.TrimSpace(m.Content.Text) != "" {
		lines = append(lines, m.Content.Text)
	}
	for _, file := range m.Content.Attachments {
		lines = append(lines, attachmentNote(file))
	}
	text := strings.Join(lines, "\n")
	switch {
	case text == "":
		return ""
	case m.Kind == chat.KindHandoff:
		return Enclose("handoff_context", text)
	case m.Status == chat.StatusInterrupted:
		return text + "\n" + interrupted
	case m.Role == chat.RoleUser && m.AuthorID != "":
		// The id comes first and the text is fenced, since a name and a text are their writer's to choose.
		return Enclose("message", strings.TrimSpace(fmt.Sprintf("From %q %s", m.AuthorID, strings.Join(strings.Fields(m.Name), " ")))+":\n"+text)
	case m.Role == chat.RoleUser && m.Name != "":
		return m.Name + ": " + text
	default:
		return text
	}
}

// MessageTokens estimates messages as a model reads them.
func MessageTokens(messages []chat.Message) int {
	total := 0
	for _, m := range messages {
		total += messageCost(m)
	}
	return total
}

// NeedsSummary reports whether messages are too many, or will soon outgrow room.
func NeedsSummary(messages []chat.Message, maxHistory, room int) bool {
	return len(messages) > maxHistory || MessageTokens(messages) > room*3/4
}

// NewestWithin returns the seq after which a chat's newest messages number at most count
// and cost at most budget, or are just one. It looks only above after and up to through.
func NewestWithin(
	ctx context.Context, store domain.IMessageGateway, caller access.Caller, chatID string, after, through int64, count, budget int, cost func(chat.Message) int,
) (int64, error) {
	query := chat.MessageQuery{ChatID: chatID, AfterSeq: after, BeforeSeq: through + 1, Limit: PageSize}
	for taken := 0; ; {
		page, err := store.ListMessages(ctx, caller, query)
		if err != nil {
			return 0, err
		}
		for _, m := range page.Messages {
			if budget -= cost(m); taken == count || taken > 0 && budget < 0 {
				return m.Seq, nil
			}
			taken, query.BeforeSeq = taken+1, m.Seq
		}
		if !page.More {
			return after, nil
		}
	}
}

package domain

import (
	"cmp"
	_ "embed"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/threadkeep/threadkeep/internal/tokens"
	chat "github.com/threadkeep/threadkeep/services/chat/domain"
)

var (
	//go:embed prompts/system.txt
	defaultSystem string
	//go:embed prompts/guidance.txt
	guidance string
	//go:embed prompts/tools.txt
	toolGuidance string

	ownTag = regexp.MustCompile(`(?i)<(\s*/?\s*(?:memory|summary|handoff_context|failure_notice|message)\b)`)
)

const (
	// opening comes first when history starts with the assistant, which providers refuse.
	opening = "(The conversation is already under way.)"
	// maxToolRoom is the most that history gives up for tool results.
	maxToolRoom = 8000
	// latestExchange is how many of the newest messages outrank all older ones.
	latestExchange = 2
)

// Enclose wraps text in a tag. The text can neither close that tag nor open
// another of those that the prompts use.
func Enclose(tag, text string) string {
	return "<" + tag + ">\n" + ownTag.ReplaceAllString(text, "&lt;$1") + "\n</" + tag + ">"
}

// promptParts is everything that a turn's prompt could hold.
type promptParts struct {
	system  string
	today   time.Time
	tools   []ToolSpec
	memory  memoryBlock
	history history
	asked   chat.Message
}

// prompt is promptParts fitted to one model.
type prompt struct {
	request Request
	budget  chat.Budget
	// verbatimFrom is the seq from which the prompt holds every message of the chat.
	verbatimFrom int64
	// historyRoom is how many tokens earlier messages could have taken.
	historyRoom int
	degraded    []string
}

// fit builds the prompt, leaving at least spent tokens for a tool loop under way.
//
// The system prompt, the current message, open notices and the memory block must
// fit. The summary, the tools and the history then take what is left, in that order.
func (p promptParts) fit(model Profile, spent int) (prompt, error) {
	fitted := prompt{budget: chat.Budget{
		Window: model.ContextTokens,
		System: textTokens(p.instructions(true)),
		Pinned: p.memory.pinnedTokens,
		Memory: p.memory.tokens - p.memory.pinnedTokens,
	}}
	budget := &fitted.budget
	last := PromptMessage{Role: RoleUser, Parts: append(p.notices(), spoken(p.asked))}
	budget.History = last.tokens()
	room := model.promptTokens() - budget.System - budget.History - p.memory.tokens - textTokens(opening) - spent
	if room < 0 {
		return prompt{}, ErrContextOverflow.Saying(
			"The message, system prompt, stored system messages and memory need about %d tokens, but the model's window leaves %d for a prompt.",
			model.promptTokens()-room, model.promptTokens())
	}

	summary := p.history.summary.Content.Text
	if summary != "" {
		// Half is kept back, so that a long summary cannot crowd out the latest messages.
		if clipped := tokens.Clip(summary, room/2-textTokens(Enclose("summary", ""))); clipped != summary {
			summary, fitted.degraded = clipped, append(fitted.degraded, DegradedHistory)
		}
	}
	if summary != "" {
		summary = Enclose("summary", summary)
	}
	budget.Summary = textTokens(summary)
	room -= budget.Summary

	// Tools need room for their results too. A loop under way has that, and must keep its tools.
	if cost := toolTokens(p.tools); !model.NoTools && (cost <= room*2/3 || spent > 0) {
		fitted.request.Tools, budget.Tools = p.tools, cost
		room -= cost
		room -= max(min(room/4, maxToolRoom)-spent, 0)
	} else {
		fitted.degraded = append(fitted.degraded, DegradedTools)
	}

	fitted.historyRoom = room
	kept := p.choose(&fitted)
	budget.History += logTokens(kept)
	p.lay(&fitted.request, summary, kept, last)
	return fitted, nil
}

// choose returns the history that fits. When not all of it does, the
// assistant's older replies go first, because instructions are in the user's messages.
func (p promptParts) choose(fitted *prompt) []chat.Message {
	messages, room := p.history.messages, fitted.historyRoom
	chosen := make([]bool, len(messages))
	take := func(wanted func(i int, m chat.Message) bool) {
		for i, m := range slices.Backward(messages) {
			if chosen[i] || !wanted(i, m) {
				continue
			}
			if cost := textTokens(spoken(m)); cost <= room {
				chosen[i], room = true, room-cost
			}
		}
	}
	covered := func(m chat.Message) bool { return m.Seq <= p.history.summary.CoversSeq }
	take(func(i int, _ chat.Message) bool { return i >= len(messages)-latestExchange })
	take(func(_ int, m chat.Message) bool { return !covered(m) && m.Role != chat.RoleAssistant })
	take(func(int, chat.Message) bool { return true })

	var kept []chat.Message
	fitted.budget.Dropped, fitted.verbatimFrom = p.history.unread, p.asked.Seq
	if len(messages) > 0 {
		fitted.verbatimFrom = min(messages[0].Seq, p.asked.Seq)
	}
	for i, m := range messages {
		if chosen[i] {
			kept = append(kept, m)
			continue
		}
		fitted.verbatimFrom = min(m.Seq+1, p.asked.Seq)
		if !covered(m) {
			fitted.budget.Dropped++
		}
	}
	if fitted.budget.Dropped > 0 {
		fitted.degraded = append(fitted.degraded, DegradedHistory)
	}
	return kept
}

// lay orders the parts from the most to the least lasting, so that a provider's
// cache of one turn's prefix serves the next. The memory block differs in each
// turn, and so goes with the current message.
func (p promptParts) lay(request *Request, summary string, kept []chat.Message, last PromptMessage) {
	request.System = p.instructions(len(request.Tools) > 0)
	add := func(role Role, text string) {
		if text == "" {
			return
		}
		if len(request.Messages) == 0 && role == RoleAssistant {
			request.Messages = append(request.Messages, PromptMessage{Role: RoleUser, Parts: []string{opening}})
		}
		// Many chat templates refuse two messages in a row from one side.
		if n := len(request.Messages); n == 0 || request.Messages[n-1].Role != role {
			request.Messages = append(request.Messages, PromptMessage{Role: role})
		}
		tail := &request.Messages[len(request.Messages)-1]
		tail.Parts = append(tail.Parts, text)
	}
	add(RoleUser, summary)
	for _, m := range kept {
		if m.Role == chat.RoleAssistant {
			add(RoleAssistant, spoken(m))
		} else {
			add(RoleUser, spoken(m))
		}
	}
	add(RoleUser, p.memory.text)
	for _, part := range last.Parts {
		add(RoleUser, part)
	}
	request.StableMessages = len(request.Messages) - 1
}

func (p promptParts) instructions(withTools bool) string {
	text := cmp.Or(strings.TrimSpace(p.system), strings.TrimSpace(defaultSystem)) + "\n\n" + guidance
	if withTools {
		text += toolGuidance
	}
	// The day and no finer, since each change empties the provider's cache.
	text += "Today is " + p.today.UTC().Format("Monday, 2006-01-02") + " (UTC)."
	return strings.Join(slices.Concat([]string{text}, p.history.instructions), "\n\n")
}

func (p promptParts) notices() []string {
	var notices []string
	for _, m := range p.history.notices {
		const maxNoticeTokens = 100
		text := "An earlier turn failed, and the user got no complete answer. " + tokens.Clip(m.Content.Text, maxNoticeTokens)
		notices = append(notices, Enclose("failure_notice", text))
	}
	return slices.Compact(notices)
}

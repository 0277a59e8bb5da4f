// Package prompt reads a chat's history, and fits it into a model's window
// together with the instructions, the summary, the memory block and the tools.
package prompt

import (
	"cmp"
	_ "embed"
	"regexp"
	"slices"
	"sort"
	"strings"
	"time"

	"github.com/threadkeep/threadkeep/internal/tokens"
	agent "github.com/threadkeep/threadkeep/services/agent/domain"
	chat "github.com/threadkeep/threadkeep/services/chat/domain"
	memory "github.com/threadkeep/threadkeep/services/memory/domain"
	"github.com/threadkeep/threadkeep/services/orchestrator/domain"
	"github.com/threadkeep/threadkeep/services/orchestrator/loop"
)

var (
	//go:embed system.txt
	defaultSystem string
	//go:embed guidance.txt
	guidance string
	//go:embed tools.txt
	toolGuidance string

	ownTag = regexp.MustCompile(`(?i)<(\s*/?\s*(?:memory|pinned|summary|handoff_context|failure_notice|tool_result|message|file)\b)`)
)

const (
	// Opening comes first when history starts with the assistant, which providers refuse.
	Opening = "(The conversation is already under way.)"
	// searchTool is the one that tools.txt speaks of.
	searchTool = "memory_search"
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

// ForAgent adds an agent's own instructions to those of extraction, a summary or a reflection.
func ForAgent(instructions string, own agent.Memory) string {
	if strings.TrimSpace(own.Instructions) == "" {
		return instructions
	}
	return instructions + "\nThe operator adds the following. The form of your answer stays as it is described above.\n" + own.Instructions
}

// Sources is everything that a turn's prompt could hold.
type Sources struct {
	System string
	// Today is in the user's zone.
	Today   time.Time
	Tools   []domain.ToolSpec
	Memory  MemoryBlock
	Pins    Pins
	History History
	// Asked is the message to answer.
	Asked chat.Message
}

// Fitted is as much of some [Sources] as one model can take.
type Fitted struct {
	Request domain.Request
	Budget  chat.Budget
	// verbatimFrom is the seq from which the prompt holds every message of the chat.
	verbatimFrom int64
	// wholePins holds the ids of the pins that are not cut.
	wholePins []string
	// HistoryRoom is how many tokens earlier messages could have taken.
	HistoryRoom int
	Degraded    domain.Degraded

	// pins, summary, kept and last are what Request's messages are made from. kept holds places in the history.
	pins    string
	summary string
	kept    []int
	last    []domain.PromptMessage
}

// Fit builds the prompt, leaving at least spent tokens for a tool loop under way.
func (p Sources) Fit(model domain.Profile, spent int) (Fitted, error) {
	fitted, err := p.fit(model, spent)
	if err != nil && p.Memory.Tokens > 0 {
		// The block was sized for the first model's window, and this one is smaller.
		p.Memory = MemoryBlock{}
		fitted, err = p.fit(model, spent)
		fitted.Degraded.Add(domain.DegradedMemory)
	}
	return fitted, err
}

func (p Sources) fit(model domain.Profile, spent int) (Fitted, error) {
	fitted, err := p.share(model, spent)
	if err == nil {
		p.arrange(&fitted)
	}
	return fitted, err
}

// share shares out the window. The system prompt, the current message, open notices and the memory block must
// fit. The pins, the summary, the tools and the history then take what is left, in that order.
func (p Sources) share(model domain.Profile, spent int) (Fitted, error) {
	fitted := Fitted{Budget: chat.Budget{
		Window: model.ContextTokens,
		System: domain.TextTokens(p.instructions(true)),
		Pinned: p.Memory.PinnedTokens,
		Memory: p.Memory.Tokens - p.Memory.PinnedTokens,
	}}
	budget := &fitted.Budget
	last := append([]domain.PromptMessage{domain.TextMessage(domain.RoleUser, p.notices()...)}, Expand(p.Asked)...)
	budget.History = domain.Request{Messages: last}.Tokens()
	room := model.PromptTokens() - budget.System - budget.History - p.Memory.Tokens - domain.TextTokens(Opening) - spent
	if room < 0 {
		return Fitted{}, domain.ErrContextOverflow.Saying(
			"The message, system prompt, stored system messages and memory need about %d tokens, but the model's window leaves %d for a prompt.",
			model.PromptTokens()-room, model.PromptTokens())
	}

	if fitted.pins, fitted.wholePins = p.Pins.Fit(room * 2 / 3); len(fitted.wholePins) < len(p.Pins) {
		fitted.Degraded.Add(domain.DegradedPinned)
	}
	budget.Pinned, room = budget.Pinned+domain.TextTokens(fitted.pins), room-domain.TextTokens(fitted.pins)

	summary := p.History.summary.Content.Text
	if summary != "" {
		// Half is kept back, so that a long summary cannot crowd out the latest messages.
		if clipped := tokens.Clip(summary, room/2-domain.TextTokens(Enclose("summary", ""))); clipped != summary {
			summary, fitted.Degraded = clipped, append(fitted.Degraded, domain.DegradedHistory)
		}
	}
	if summary != "" {
		summary = Enclose("summary", summary)
	}
	budget.Summary = domain.TextTokens(summary)
	room -= budget.Summary

	// Tools need room for their results too. A loop under way has that, and must keep its tools.
	if cost := domain.ToolTokens(p.Tools); !model.NoTools && (cost <= room*2/3 || spent > 0) {
		fitted.Request.Tools, budget.Tools = p.Tools, cost
		room -= cost
		room -= max(min(room/4, maxToolRoom)-spent, 0)
	} else {
		fitted.Degraded = append(fitted.Degraded, domain.DegradedTools)
	}

	fitted.HistoryRoom = room
	fitted.summary, fitted.last = summary, last
	p.choose(&fitted)
	return fitted, nil
}

// choose keeps the history that fits. When not all of it does, the
// assistant's older replies and their tools' results go first, because instructions are in the user's messages.
func (p Sources) choose(fitted *Fitted) {
	messages, room := p.History.messages, fitted.HistoryRoom
	chosen := make([]bool, len(messages))
	take := func(wanted func(i int) bool) {
		for i := range slices.Backward(messages) {
			if chosen[i] || !wanted(i) {
				continue
			}
			if cost := p.History.cost(i); cost <= room {
				chosen[i], room = true, room-cost
			}
		}
	}
	covered := func(i int) bool { return messages[i].Seq <= p.History.summary.CoversSeq }
	take(func(i int) bool { return i >= len(messages)-latestExchange })
	take(func(i int) bool {
		return !covered(i) && messages[i].Role != chat.RoleAssistant && messages[i].Role != chat.RoleTool
	})
	take(func(int) bool { return true })

	fitted.Budget.History += fitted.HistoryRoom - room
	fitted.Budget.Dropped, fitted.verbatimFrom = p.History.unread, p.Asked.Seq
	if len(messages) > 0 {
		fitted.verbatimFrom = min(messages[0].Seq, p.Asked.Seq)
	}
	for i := range messages {
		if chosen[i] {
			fitted.kept = append(fitted.kept, i)
			continue
		}
		fitted.verbatimFrom = min(messages[i].Seq+1, p.Asked.Seq)
		if !covered(i) {
			fitted.Budget.Dropped++
		}
	}
	if fitted.Budget.Dropped > 0 {
		fitted.Degraded = append(fitted.Degraded, domain.DegradedHistory)
	}
}

// arrange orders the parts from the most to the least lasting, so that a provider's
// cache of one turn's prefix serves the next. The memory block differs in each
// turn, and so goes with the current message.
func (p Sources) arrange(fitted *Fitted) {
	request := &fitted.Request
	request.System = p.instructions(request.Offers(searchTool))
	messages := make([]domain.PromptMessage, 0, len(fitted.kept)+len(fitted.last)+2)
	messages = append(messages, domain.TextMessage(domain.RoleUser, fitted.pins, fitted.summary))
	for _, i := range fitted.kept {
		messages = append(messages, p.History.expand(i)...)
	}
	messages = append(messages, domain.TextMessage(domain.RoleUser, p.Memory.Text))
	request.Messages = Join(append(messages, fitted.last...), len(request.Tools) > 0)
	request.StableMessages = len(request.Messages) - 1
}

// Instructions returns the system prompt of a request that has none of the brain tools. stored are a chat's system messages.
func Instructions(system string, today time.Time, stored []string) string {
	return Sources{System: system, Today: today, History: History{instructions: stored}}.instructions(false)
}

func (p Sources) instructions(canSearch bool) string {
	text := cmp.Or(strings.TrimSpace(p.System), strings.TrimSpace(defaultSystem)) + "\n\n" + guidance
	if canSearch {
		text += toolGuidance
	}
	// The day and no finer, since each change empties the provider's cache.
	text += p.Today.Format("Today is Monday, 2006-01-02 (UTC")
	if _, offset := p.Today.Zone(); offset != 0 {
		text += p.Today.Format("-07:00")
	}
	text += ")."
	return strings.Join(slices.Concat([]string{text}, p.History.instructions), "\n\n")
}

func (p Sources) notices() []string {
	var notices []string
	for _, m := range p.History.notices {
		const maxNoticeTokens = 100
		text := "An earlier turn failed, and the user got no complete answer. " + tokens.Clip(m.Content.Text, maxNoticeTokens)
		notices = append(notices, Enclose("failure_notice", text))
	}
	return slices.Compact(notices)
}

// MemoryBlock is what recall adds to a prompt.
type MemoryBlock struct {
	Text string
	// Tokens includes PinnedTokens.
	Tokens, PinnedTokens int
}

// RoomForBlock returns the most tokens that the whole block may take. Pins past it are left out, and never fail the turn.
func (p Sources) RoomForBlock(model domain.Profile) int {
	p.History.messages, p.Pins = nil, nil // These only take what is left.
	// The smallest block that does not fit.
	tooLarge := sort.Search(model.PromptTokens()+1, func(size int) bool {
		p.Memory.Tokens = size
		_, err := p.share(model, 0)
		return err != nil
	})
	return max(tooLarge-1-loop.MinResultTokens, 0)
}

// RoomForMemory returns how many tokens recall may take, at most limit, and what the
// prompt will hold even if it takes them all: the end of the chat, and the ids of pins and files.
func (p Sources) RoomForMemory(model domain.Profile, limit int) (_ int, inPrompt memory.Exclusion, shown []string) {
	inPrompt = memory.Exclusion{ChatID: p.Asked.ChatID, FromSeq: p.Asked.Seq}
	bare, err := p.share(model, 0)
	if err != nil {
		return 0, inPrompt, nil
	}
	// In a small window, history keeps at least as much as memory gets.
	p.Memory.Tokens = min(limit, bare.HistoryRoom/2)
	if full, err := p.share(model, 0); err == nil {
		inPrompt.FromSeq = full.verbatimFrom
		shown = slices.Concat(full.wholePins, WholeFiles(p.History.messages, full.verbatimFrom), WholeFiles([]chat.Message{p.Asked}, 0))
	}
	return p.Memory.Tokens, inPrompt, shown
}

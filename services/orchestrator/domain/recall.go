package domain

import (
	"context"
	"sort"
	"time"

	memory "github.com/threadkeep/threadkeep/services/memory/domain"
)

// recallTimeout is how long a turn waits for memory before it goes on without.
const recallTimeout = 4 * time.Second

// memoryBlock is what recall adds to a prompt.
type memoryBlock struct {
	text string
	// tokens includes pinnedTokens.
	tokens, pinnedTokens int
}

// recall fetches the memory block for a prompt whose other parts are gathered.
func (l *toolLoop) recall(ctx context.Context) memoryBlock {
	in := memory.ContextInput{AgentID: l.chat.AgentID, UserID: l.chat.UserID, Query: l.asked.Content.Text}
	in.MaxTokens, in.Exclude = l.parts.roomForMemory(l.chain[0], l.limits.MemoryTokens)
	in.Room = new(l.parts.roomForBlock(l.chain[0]))

	span := l.span.Child(SpanStart{Kind: SpanRecall, Name: "recall", Input: in.Query})
	limited, cancel := context.WithTimeout(ctx, recallTimeout)
	defer cancel()
	block, err := l.recaller.Context(limited, l.caller, in)
	if block.PinnedTokens > 0 && block.PinnedTokens+in.MaxTokens > *in.Room {
		l.degrade(DegradedMemory) // The pinned facts have taken room that was meant for the rest.
	}
	result := ended(ctx, block.Text, err)
	for _, part := range block.Degraded {
		result.Degraded = append(result.Degraded, string(part))
	}
	span.End(result)

	if err != nil {
		if ctx.Err() == nil {
			l.degrade(DegradedMemory)
			l.log.WarnContext(ctx, "a turn goes on without memory", "chat", l.chat.ID, "error", err)
		}
		return memoryBlock{}
	}
	l.degrade(result.Degraded...)
	return memoryBlock{text: block.Text, tokens: block.Tokens, pinnedTokens: block.PinnedTokens}
}

// roomForBlock returns the most tokens that the whole block may take. Pins past it are left out, and never fail the turn.
func (p promptParts) roomForBlock(model Profile) int {
	p.history.messages = nil // History only takes what is left.
	// The smallest block that does not fit.
	tooLarge := sort.Search(model.promptTokens()+1, func(size int) bool {
		p.memory.tokens = size
		_, err := p.fit(model, 0)
		return err != nil
	})
	return max(tooLarge-1-minResultRoom, 0)
}

// roomForMemory returns how many tokens recall may take, at most limit, and the
// part of the chat that the prompt will hold even if it takes them all.
func (p promptParts) roomForMemory(model Profile, limit int) (int, memory.Exclusion) {
	inPrompt := memory.Exclusion{ChatID: p.asked.ChatID, FromSeq: p.asked.Seq}
	bare, err := p.fit(model, 0)
	if err != nil {
		return 0, inPrompt
	}
	// In a small window, history keeps at least as much as memory gets.
	p.memory.tokens = min(limit, bare.historyRoom/2)
	if full, err := p.fit(model, 0); err == nil {
		inPrompt.FromSeq = full.verbatimFrom
	}
	return p.memory.tokens, inPrompt
}

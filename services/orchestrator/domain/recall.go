package domain

import (
	"context"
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

	span := l.span.Child(SpanStart{Kind: SpanRecall, Name: "recall", Input: in.Query})
	limited, cancel := context.WithTimeout(ctx, recallTimeout)
	defer cancel()
	block, err := l.recaller.Context(limited, l.caller, in)
	if err == nil && block.Tokens > block.PinnedTokens && !l.parts.holds(block, l.chain[0]) {
		// The pinned facts, whose size was not known, have taken the room meant for the rest.
		in.MaxTokens = 0
		block, err = l.recaller.Context(limited, l.caller, in)
		l.degrade(DegradedMemory)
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

// holds reports whether the prompt can be made with the block in it.
func (p promptParts) holds(block memory.ContextResult, model Profile) bool {
	p.memory.tokens, p.history.messages = block.Tokens, nil // History only takes what is left.
	_, err := p.fit(model, 0)
	return err == nil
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

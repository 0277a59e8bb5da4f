package domain

import (
	"sync"
	"time"
)

// maxPausedChats bounds the timers of a replica. Past it a chat is read after each turn.
const maxPausedChats = 10_000

// Pace says when a chat is read: after so many turns, or after a pause since the last.
type Pace struct {
	Turns int
	Pause time.Duration
}

// PacedExtractor is the [IChatObserver] that extracts facts. Its timers die with
// the process, and the chat's next turn or consolidation then reads on from the same place.
type PacedExtractor struct {
	*Extractor

	pace   Pace
	mu     sync.Mutex
	unread map[string]*unreadTurns
}

type unreadTurns struct {
	count int
	timer *time.Timer
}

// NewPacedExtractor returns an observer. Call Stop before the process ends.
func NewPacedExtractor(extractor *Extractor, pace Pace) *PacedExtractor {
	return &PacedExtractor{Extractor: extractor, pace: pace, unread: map[string]*unreadTurns{}}
}

// AfterTurn implements [IChatObserver].
func (p *PacedExtractor) AfterTurn(turn FinishedTurn) {
	if !p.wanted(turn.Chat) {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	chatID, turns := turn.Chat.ID, &unreadTurns{count: 1}
	if earlier, ok := p.unread[chatID]; ok {
		earlier.timer.Stop()
		turns.count += earlier.count
		delete(p.unread, chatID)
	}
	if turns.count >= p.pace.Turns || len(p.unread) >= maxPausedChats {
		p.queue(turn.Tenant, turn.Chat)
		return
	}
	// The timer must not keep the turn's messages alive.
	tenant, paused := turn.Tenant, turn.Chat
	p.unread[chatID] = turns
	turns.timer = time.AfterFunc(p.pace.Pause, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		if p.unread[chatID] == turns {
			delete(p.unread, chatID)
			p.queue(tenant, paused)
		}
	})
}

// Stop cancels the timers.
func (p *PacedExtractor) Stop() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, turns := range p.unread {
		turns.timer.Stop()
	}
	clear(p.unread)
}

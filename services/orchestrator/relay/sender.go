// Package relay carries a running turn's events through the chat store, to those who follow
// the chat and to a retry of the turn, on whichever replica they are.
package relay

import (
	"context"
	"strings"
	"sync"
	"time"

	"github.com/threadkeep/threadkeep/internal/wait"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	chat "github.com/threadkeep/threadkeep/services/chat/domain"
	"github.com/threadkeep/threadkeep/services/orchestrator/domain"
)

const (
	// Events go in batches: often while somebody reads them, and ever more seldom while nobody does.
	watchedPause = 40 * time.Millisecond
	longestPause = time.Second
	sendTimeout  = 2 * time.Second
)

// Sender passes one turn's events on. The turn never waits for it but at its end, and does not fail with it.
type Sender struct {
	store          domain.IStepGateway
	caller         access.Caller
	chatID, holder string
	stop           context.CancelFunc
	running        sync.WaitGroup
	added          chan struct{}
	// broken is true once a batch may be lost. What follows a gap would read wrongly, so nothing does.
	broken bool

	mu     sync.Mutex
	unsent []domain.Event
	first  []chat.TurnStep
}

// Start begins to pass on the events of the turn that holds a chat's lease. Call [Sender.Finish] before storing its outcome.
func Start(ctx context.Context, store domain.IStepGateway, tenant access.Tenant, chatID, holder, userMessageID string) *Sender {
	s := &Sender{
		store: store, caller: access.TenantCaller(tenant), chatID: chatID, holder: holder, added: make(chan struct{}, 1),
		first: []chat.TurnStep{{Type: chat.StepStart, UserMessageID: userMessageID}},
	}
	s.added <- struct{}{}
	ctx, s.stop = context.WithCancel(ctx)
	s.running.Go(func() {
		for pause := watchedPause; wait.For(ctx, pause) == nil; {
			select {
			case <-ctx.Done():
				return
			case <-s.added:
			}
			if pause = min(2*pause, longestPause); s.send(ctx) {
				pause = watchedPause
			}
		}
	})
	return s
}

// Add queues an event.
func (s *Sender) Add(event domain.Event) {
	s.mu.Lock()
	s.unsent = append(s.unsent, event)
	s.mu.Unlock()
	select {
	case s.added <- struct{}{}:
	default:
	}
}

// Finish sends what is left, so that readers have every token before they get the reply.
func (s *Sender) Finish(ctx context.Context) {
	s.stop()
	s.running.Wait()
	s.send(ctx, chat.TurnStep{Type: chat.StepEnd})
}

func (s *Sender) send(ctx context.Context, last ...chat.TurnStep) (watched bool) {
	s.mu.Lock()
	steps := append(append(s.first, toSteps(s.unsent)...), last...)
	s.first, s.unsent = nil, nil
	s.mu.Unlock()
	if s.broken || len(steps) == 0 {
		return false
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), sendTimeout)
	defer cancel()
	watched, err := s.store.AddSteps(ctx, s.caller, chat.NewSteps{ChatID: s.chatID, Holder: s.holder, Steps: steps})
	s.broken = err != nil
	return watched
}

// toSteps joins the pieces of text that follow one another.
func toSteps(events []domain.Event) (steps []chat.TurnStep) {
	var text strings.Builder
	for i, event := range events {
		kind := typeOf(event)
		text.WriteString(event.Token + event.Reasoning)
		if kind == chat.StepTool || i+1 == len(events) || typeOf(events[i+1]) != kind {
			steps = append(steps, chat.TurnStep{Type: kind, Token: text.String(), Tool: event.Tool})
			text.Reset()
		}
	}
	return steps
}

func typeOf(event domain.Event) chat.StepType {
	switch {
	case event.Tool != chat.ToolRef{}:
		return chat.StepTool
	case event.Reasoning != "":
		return chat.StepReasoning
	default:
		return chat.StepToken
	}
}

package relay

import (
	"context"
	"strings"
	"time"

	access "github.com/threadkeep/threadkeep/services/access/domain"
	chat "github.com/threadkeep/threadkeep/services/chat/domain"
	"github.com/threadkeep/threadkeep/services/orchestrator/domain"
)

// Follower reads the events of a turn that another request is running. Its zero value has read none.
type Follower struct {
	after    int64
	leaseEnd time.Time
	held     []domain.Event
	alive    bool
	ended    bool
	text     strings.Builder
}

// Next returns the turn's events since the last call. It holds them back until the turn shows a sign of
// life: a retry that has passed on the words of a dead replica could no longer answer in its place.
func (f *Follower) Next(ctx context.Context, store domain.IStepGateway, tenant access.Tenant, chatID string) ([]domain.Event, error) {
	page, err := store.Steps(ctx, access.TenantCaller(tenant), chat.StepQuery{ChatID: chatID, After: f.after})
	if err != nil {
		return nil, err
	}
	f.alive = f.alive || f.after > 0 && (len(page.Steps) > 0 || page.LeaseEnd.After(f.leaseEnd))
	f.after, f.leaseEnd = page.After, page.LeaseEnd
	for _, stored := range page.Steps {
		f.after = stored.Number
		switch step := stored.Step; {
		case f.ended || step.Type == chat.StepEnd:
			f.ended = true
		case step.Type == chat.StepReasoning:
			f.held = append(f.held, domain.Event{Reasoning: step.Token})
		case step.Type != chat.StepStart:
			f.held = append(f.held, domain.Event{Token: step.Token, Tool: step.Tool})
		}
	}
	if !f.alive {
		return nil, nil
	}
	events := f.held
	f.held = nil
	for _, event := range events {
		f.text.WriteString(event.Token)
	}
	return events, nil
}

// Text returns the reply as far as Next has given it.
func (f *Follower) Text() string { return f.text.String() }

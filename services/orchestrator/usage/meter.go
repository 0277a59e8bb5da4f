// Package usage charges every model call to the agent and the user that it was made for.
package usage

import (
	"context"
	"crypto/rand"
	"log/slog"
	"sync"
	"time"

	"github.com/threadkeep/threadkeep/internal/apperr"
	"github.com/threadkeep/threadkeep/internal/wait"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	agent "github.com/threadkeep/threadkeep/services/agent/domain"
	"github.com/threadkeep/threadkeep/services/orchestrator/domain"
)

const (
	// chargeTimeout is how long a charge waits for a chat store that is down.
	chargeTimeout = 15 * time.Second
	retryPause    = 500 * time.Millisecond
)

// Meters opens a [Meter] for each turn, job or tool call.
type Meters struct {
	store domain.IUsageGateway
	log   *slog.Logger
}

// NewMeters returns a Meters.
func NewMeters(store domain.IUsageGateway, log *slog.Logger) *Meters {
	return &Meters{store: store, log: log}
}

// Meter stores the charges of one piece of work, beside that work.
type Meter struct {
	*Meters

	trace   domain.Trace
	opened  time.Time
	storing sync.WaitGroup
}

type meterKey struct{}

// Open returns a context under which model calls are charged to the trace's owner.
func (m *Meters) Open(ctx context.Context, trace domain.Trace) (context.Context, *Meter) {
	meter := &Meter{Meters: m, trace: trace, opened: time.Now()}
	return context.WithValue(ctx, meterKey{}, meter), meter
}

// Wait returns once every charge has been stored or given up.
func (m *Meter) Wait() { m.storing.Wait() }

// AddCall charges one model call to the context's meter.
func AddCall(ctx context.Context, model domain.Model, used domain.Usage) {
	charge(ctx, model, agent.Counts{
		InputTokens: int64(used.InputTokens), OutputTokens: int64(used.OutputTokens),
		CacheReadTokens: int64(used.CacheReadTokens), CacheWriteTokens: int64(used.CacheWriteTokens),
	})
}

// AddTurn counts a turn on the context's meter, under the last model that it asked.
func AddTurn(ctx context.Context, model domain.Model) { charge(ctx, model, agent.Counts{Turns: 1}) }

func charge(ctx context.Context, model domain.Model, counts agent.Counts) {
	m, metered := ctx.Value(meterKey{}).(*Meter)
	if !metered || counts == (agent.Counts{}) {
		return
	}
	in := agent.Charge{ID: rand.Text(), Owner: m.trace.Owner, ChatID: m.trace.ChatID, Model: model.String(), Counts: counts}
	m.storing.Go(func() {
		// The tokens were spent even if the work was cancelled.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), chargeTimeout)
		defer cancel()
		err := m.send(ctx, in)
		for apperr.IsKind(err, apperr.Unavailable) && wait.For(ctx, retryPause) == nil {
			err = m.send(ctx, in)
		}
		if err != nil {
			m.log.ErrorContext(ctx, "usage could not be stored", "chat", in.ChatID, "model", in.Model, "counts", counts, "error", err)
		}
	})
}

func (m *Meter) send(ctx context.Context, in agent.Charge) error {
	in.Age = time.Since(m.opened)
	return m.store.Charge(ctx, access.TenantCaller(m.trace.Tenant), in)
}

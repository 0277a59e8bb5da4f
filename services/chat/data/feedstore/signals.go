package feedstore

import (
	"context"
	"crypto/rand"
	"errors"
	"sync"
	"time"

	"github.com/threadkeep/threadkeep/internal/postgres"
	"github.com/threadkeep/threadkeep/services/chat/data/chatsql"
)

const (
	signalChannel = "threadkeep_chat_changed"
	// signalGap merges the signals of a busy moment.
	signalGap       = 10 * time.Millisecond
	pooledSignalGap = 100 * time.Millisecond
)

// SignalGateway implements domain.ISignalGateway on LISTEN and NOTIFY. A NOTIFY
// inside the append would make all commits take turns, so it is sent afterwards.
type SignalGateway struct {
	db *postgres.DB
	// self marks this process's notifications, whose waiters it has woken already.
	self   string
	unsent chan struct{}

	mu   sync.Mutex
	next chan struct{}
}

// NewSignalGateway returns a SignalGateway. It carries signals while Send and Listen run.
func NewSignalGateway(db *postgres.DB) *SignalGateway {
	return &SignalGateway{db: db, self: rand.Text(), unsent: make(chan struct{}, 1), next: make(chan struct{})}
}

// Signal implements domain.ISignalGateway.
func (g *SignalGateway) Signal() {
	select {
	case g.unsent <- struct{}{}:
	default:
	}
}

// Signalled implements domain.ISignalGateway.
func (g *SignalGateway) Signalled() <-chan struct{} {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.next
}

func (g *SignalGateway) wake() {
	g.mu.Lock()
	defer g.mu.Unlock()
	close(g.next)
	g.next = make(chan struct{})
}

// Send passes on this process's signals, until ctx ends or the database fails.
func (g *SignalGateway) Send(ctx context.Context) error {
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-g.unsent:
		}
		g.wake()
		if _, err := g.db.Exec(ctx, chatsql.SkipFlushSQL+`, pg_notify($1, $2)`, signalChannel, g.self); err != nil {
			return err
		}
		time.Sleep(signalGap)
	}
}

// Listen receives other processes' signals, until ctx ends or the database fails.
// Behind a pooler, which passes none on, it signals at a steady pace instead.
func (g *SignalGateway) Listen(ctx context.Context) error {
	err := g.db.Listen(ctx, signalChannel, func(sender string) {
		if sender != g.self {
			g.wake()
		}
	})
	if !errors.Is(err, postgres.ErrNoNotifications) {
		return err
	}
	for tick := time.Tick(pooledSignalGap); ; {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-tick:
			g.wake()
		}
	}
}

// Package embedders loads each generation's embedding model, once and on demand.
package embedders

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/threadkeep/threadkeep/services/memory/data/embedding"
	"github.com/threadkeep/threadkeep/services/memory/domain"
)

// retryPause keeps a model that cannot be loaded from being downloaded by every search.
const retryPause = 5 * time.Second

// Opener loads a model.
type Opener func(ctx context.Context, model domain.Model) (embedding.Embedder, error)

// Pool shares loaded models between their users.
type Pool struct {
	open Opener
	// life bounds the loads, which outlast the calls that start them.
	life context.Context
	end  context.CancelFunc

	mu    sync.Mutex
	loads map[domain.Model]*load
}

// load is one attempt to open a model. Its fields are set before done is closed.
type load struct {
	done     chan struct{}
	embedder embedding.Embedder
	err      error
	endedAt  time.Time
}

// NewPool returns a pool that has loaded nothing yet.
func NewPool(open Opener) *Pool {
	life, end := context.WithCancel(context.Background())
	return &Pool{open: open, life: life, end: end, loads: map[domain.Model]*load{}}
}

// For returns the model's embedder. If ctx ends first, loading goes on for the next caller.
func (p *Pool) For(ctx context.Context, model domain.Model) (embedding.Embedder, error) {
	attempt := p.start(model)
	select {
	case <-attempt.done:
		return attempt.embedder, attempt.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (p *Pool) start(model domain.Model) *load {
	p.mu.Lock()
	defer p.mu.Unlock()
	if known, ok := p.loads[model]; ok && (!known.ended() || known.err == nil || time.Since(known.endedAt) < retryPause) {
		return known
	}
	attempt := &load{done: make(chan struct{})}
	p.loads[model] = attempt
	go func() {
		defer close(attempt.done)
		attempt.embedder, attempt.err = p.open(p.life, model)
		attempt.endedAt = time.Now()
	}()
	return attempt
}

// Keep starts loading the generations' models, and frees every other.
func (p *Pool) Keep(generations domain.Generations) error {
	for _, generation := range generations {
		if generation.State != domain.Retired && generation.Model != (domain.Model{}) {
			p.start(generation.Model)
		}
	}
	return p.free(func(model domain.Model, attempt *load) bool {
		return attempt.ended() && !slices.ContainsFunc(generations, func(g domain.Generation) bool { return g.Model == model })
	})
}

// Close stops loading and frees every model.
func (p *Pool) Close() error {
	p.end()
	return p.free(func(domain.Model, *load) bool { return true })
}

func (p *Pool) free(unused func(domain.Model, *load) bool) (err error) {
	var freed []*load
	p.mu.Lock()
	for model, attempt := range p.loads {
		if unused(model, attempt) {
			freed = append(freed, attempt)
			delete(p.loads, model)
		}
	}
	p.mu.Unlock()

	for _, attempt := range freed {
		<-attempt.done
		if attempt.err == nil {
			err = errors.Join(err, attempt.embedder.Close())
		}
	}
	return err
}

func (l *load) ended() bool {
	select {
	case <-l.done:
		return true
	default:
		return false
	}
}

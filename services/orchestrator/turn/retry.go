package turn

import (
	"context"
	"strings"

	"github.com/threadkeep/threadkeep/internal/wait"
	chat "github.com/threadkeep/threadkeep/services/chat/domain"
	"github.com/threadkeep/threadkeep/services/orchestrator/domain"
)

// awaitOthers returns a result that another request stored, or none once this
// request holds the lease and must answer. A retry waits here for the running
// turn, and takes over if that turn's replica has died.
func (r *run) awaitOthers(ctx context.Context) (latest storedResult, err error) {
	settled := func() bool { return latest.complete() || latest.follows(r.earlier) }
	for latest = r.earlier; err == nil && !settled(); {
		if r.held && r.follower.Text() != "" {
			// A new reply would not go on from the words that the client has.
			err = chat.ErrTurnLost
			break
		}
		if r.held {
			return storedResult{}, nil
		}
		if latest, err = r.nextResult(ctx); err == nil && !settled() {
			latest, err = r.takeOver(ctx)
		}
	}
	if r.held {
		r.lease.Release(ctx)
	}
	return latest, err
}

// nextResult waits until no request is answering the message. It only watches
// the lease, since taking it even briefly could turn the chat's next turn away.
func (r *run) nextResult(ctx context.Context) (storedResult, error) {
	for {
		if err := wait.For(ctx, pollEvery); err != nil {
			return storedResult{}, err
		}
		now, err := r.Chats.GetChat(ctx, r.tenantCaller, chat.ChatRef{ChatID: r.chat.ID})
		if err != nil {
			return storedResult{}, err
		}
		if now.ActiveTurn == nil || now.ActiveTurn.ExternalID != r.in.ExternalID {
			return r.latestResult(ctx)
		}
		if r.turn.streamed.Load() {
			if err := r.follow(ctx); err != nil {
				return storedResult{}, err
			}
		}
	}
}

// follow passes on what the other request has streamed since the last look.
func (r *run) follow(ctx context.Context) error {
	events, err := r.follower.Next(ctx, r.Steps, r.caller.Tenant, r.chat.ID)
	for _, event := range events {
		if event.Reasoning == "" || !r.caller.Restricted() {
			r.turn.publish(event)
		}
	}
	return err
}

// replay streams what the client still lacks of a reply that another request stored.
func (r *run) replay(reply chat.Message) {
	if rest, follows := strings.CutPrefix(reply.Content.Text, r.follower.Text()); follows && rest != "" {
		r.turn.publish(domain.Event{Token: rest})
	}
}

// takeOver tries for the lease, and then looks again in case another retry was quicker.
func (r *run) takeOver(ctx context.Context) (storedResult, error) {
	state, err := r.lease.Acquire(ctx)
	if err != nil {
		return storedResult{}, err
	}
	r.held = state.Held
	return r.latestResult(ctx)
}

package domain

import (
	"context"
	"maps"
	"sync"
	"time"
)

// trustFor keeps the promise that a revoked key stops working within 5 s.
const trustFor = 4 * time.Second

// IIdentityGateway looks keys up, in this process or in the chat role.
type IIdentityGateway interface {
	// Identify returns ErrUnauthorized for an unknown or revoked key. It must
	// not cache, or the two caches' delays would add up.
	Identify(ctx context.Context, hash KeyHash) (Identity, error)
}

// Authenticator turns secrets into callers, remembering each one briefly.
type Authenticator struct {
	identities IIdentityGateway

	mu        sync.Mutex
	known     map[KeyHash]sighting
	lastSweep time.Time
}

type sighting struct {
	Identity

	at time.Time
}

func (s sighting) stale(now time.Time) bool { return now.Sub(s.at) >= trustFor }

// NewAuthenticator returns an authenticator with an empty cache.
func NewAuthenticator(identities IIdentityGateway) *Authenticator {
	return &Authenticator{identities: identities, known: map[KeyHash]sighting{}}
}

// Authenticate returns ErrUnauthorized for an unknown, revoked or expired key.
func (a *Authenticator) Authenticate(ctx context.Context, secret string) (Caller, error) {
	// Taken before the lookup, so that a slow one cannot stretch the trust.
	hash, now := HashKey(secret), time.Now()

	a.mu.Lock()
	seen := a.known[hash]
	a.mu.Unlock()
	if seen.stale(now) {
		identity, err := a.identities.Identify(ctx, hash)
		if err != nil {
			return Caller{}, err
		}
		seen = sighting{Identity: identity, at: now}
		a.remember(hash, seen)
	}
	if expired(seen.ExpiresAt, now) {
		return Caller{}, ErrUnauthorized
	}
	return seen.Caller, nil
}

func (a *Authenticator) remember(hash KeyHash, seen sighting) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.known[hash] = seen
	if seen.at.Sub(a.lastSweep) > trustFor {
		a.lastSweep = seen.at
		maps.DeleteFunc(a.known, func(_ KeyHash, old sighting) bool { return old.stale(seen.at) })
	}
}

package access

import (
	"context"
	"maps"
	"strings"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/threadkeep/threadkeep/internal/httpapi"
	"github.com/threadkeep/threadkeep/services/access/domain"
)

// leastOpenShare leaves room for one page of a browser.
const leastOpenShare = 8

// GuardSettings hold the limit that each replica sets on each tenant.
type GuardSettings struct {
	RequestsPerSecond int `env:"TENANT_REQUESTS_PER_SECOND" envDefault:"20000"`
	// OpenRequests is the replica's limit, which the router enforces. A bound key has a share of it.
	OpenRequests int `env:"MAX_OPEN_REQUESTS" envDefault:"2048"`
}

// Problems lists what is wrong with the settings.
func (s GuardSettings) Problems() []string {
	if s.RequestsPerSecond < 1 {
		return []string{"TENANT_REQUESTS_PER_SECOND must be at least 1"}
	}
	return nil
}

// Guard implements httpapi.Guard: it checks the key, its share of the tenant's rate, and that rate.
type Guard struct {
	authenticator *domain.Authenticator
	perSecond     int
	openRequests  int

	mu        sync.Mutex
	limiters  map[domain.Account]*rate.Limiter
	lastSweep time.Time
	open      map[openKind]int
}

// openKind is whose open requests are counted together. Streams of events are counted apart from the rest.
type openKind struct {
	account domain.Account
	stream  bool
}

// NewGuard returns a guard that looks keys up through identities.
func NewGuard(identities domain.IIdentityGateway, settings GuardSettings) *Guard {
	return &Guard{
		authenticator: domain.NewAuthenticator(identities),
		perSecond:     settings.RequestsPerSecond,
		openRequests:  settings.OpenRequests,
		open:          map[openKind]int{},
		limiters:      map[domain.Account]*rate.Limiter{},
	}
}

// Admit implements httpapi.Guard.
func (g *Guard) Admit(ctx context.Context, key, route string) (context.Context, error) {
	caller, err := g.authenticator.Authenticate(ctx, key)
	if err != nil {
		return nil, err
	}
	if caller.Admin && !strings.HasPrefix(route, keysPath) {
		return nil, domain.ErrForbidden.Saying("The admin key only manages keys. Mint a tenant key with POST %s.", keysPath)
	}
	// The share comes first, so that a request which it refuses costs the tenant nothing.
	if share := caller.Share(g.perSecond); caller.Bound() && !g.allow(caller.Account(), share) {
		return nil, domain.ErrRateLimited.Saying("This key is over its share of %d requests a second.", share)
	}
	if !g.allow(domain.Account{Tenant: caller.Tenant}, g.perSecond) {
		return nil, domain.ErrRateLimited.Saying("This tenant is over its limit of %d requests a second.", g.perSecond)
	}
	kind := openKind{account: caller.Account(), stream: strings.HasSuffix(route, httpapi.EventsSuffix)}
	if share := max(caller.Share(g.openRequests), leastOpenShare); caller.Bound() && !g.enter(ctx, kind, share) {
		return nil, domain.ErrRateLimited.Saying("This key is at its share of %d open requests.", share)
	}
	return domain.WithCaller(ctx, caller), nil
}

func (g *Guard) allow(account domain.Account, perSecond int) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if time.Since(g.lastSweep) > time.Minute {
		// A limiter that is full again is as good as a new one.
		g.lastSweep = time.Now()
		maps.DeleteFunc(g.limiters, func(_ domain.Account, l *rate.Limiter) bool { return l.Tokens() >= float64(l.Burst()) })
	}
	if g.limiters[account] == nil {
		g.limiters[account] = rate.NewLimiter(rate.Limit(perSecond), perSecond)
	}
	return g.limiters[account].Allow()
}

// enter counts a request as open until its context ends.
func (g *Guard) enter(ctx context.Context, kind openKind, limit int) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.open[kind] >= limit {
		return false
	}
	g.open[kind]++
	context.AfterFunc(ctx, func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		if g.open[kind]--; g.open[kind] == 0 {
			delete(g.open, kind)
		}
	})
	return true
}

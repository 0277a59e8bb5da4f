package access

import (
	"context"
	"strings"
	"sync"

	"golang.org/x/time/rate"

	"github.com/threadkeep/threadkeep/services/access/domain"
)

// GuardSettings hold the limit that each replica sets on each tenant.
type GuardSettings struct {
	RequestsPerSecond int `env:"TENANT_REQUESTS_PER_SECOND" envDefault:"20000"`
}

// Problems lists what is wrong with the settings.
func (s GuardSettings) Problems() []string {
	if s.RequestsPerSecond < 1 {
		return []string{"TENANT_REQUESTS_PER_SECOND must be at least 1"}
	}
	return nil
}

// Guard implements httpapi.Guard: it checks the key and the tenant's rate.
type Guard struct {
	authenticator *domain.Authenticator
	perSecond     int

	mu       sync.Mutex
	limiters map[domain.Tenant]*rate.Limiter
}

// NewGuard returns a guard that looks keys up through identities.
func NewGuard(identities domain.IIdentityGateway, settings GuardSettings) *Guard {
	return &Guard{
		authenticator: domain.NewAuthenticator(identities),
		perSecond:     settings.RequestsPerSecond,
		limiters:      map[domain.Tenant]*rate.Limiter{},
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
	if !g.limiter(caller.Tenant).Allow() {
		return nil, domain.ErrRateLimited.Saying("This tenant is over its limit of %d requests a second.", g.perSecond)
	}
	return domain.WithCaller(ctx, caller), nil
}

func (g *Guard) limiter(tenant domain.Tenant) *rate.Limiter {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.limiters[tenant] == nil {
		g.limiters[tenant] = rate.NewLimiter(rate.Limit(g.perSecond), g.perSecond)
	}
	return g.limiters[tenant]
}

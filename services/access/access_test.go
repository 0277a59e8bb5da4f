package access_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/internal/apperr"
	"github.com/threadkeep/threadkeep/internal/postgres"
	"github.com/threadkeep/threadkeep/migrations"
	"github.com/threadkeep/threadkeep/services/access"
	keystore "github.com/threadkeep/threadkeep/services/access/data/postgres"
	"github.com/threadkeep/threadkeep/services/access/domain"
	"github.com/threadkeep/threadkeep/test/testenv"
)

func newGateway(t *testing.T) *keystore.KeyGateway {
	t.Helper()
	db, err := postgres.Open(testenv.ChatDatabase(t).URL, migrations.Chat)
	require.NoError(t, err)
	t.Cleanup(db.Close)
	return keystore.NewKeyGateway(db)
}

func TestWhoMayMintWhichKey(t *testing.T) {
	t.Parallel()
	keys := domain.NewService(newGateway(t), "")
	tenant, bound := domain.TenantCaller("acme"), domain.Caller{Tenant: "acme", AgentID: "support", Trusted: true}
	for name, try := range map[string]struct {
		caller  domain.Caller
		spec    domain.KeySpec
		refusal apperr.Kind
	}{
		"admin mints a tenant key":   {domain.AdminCaller, domain.KeySpec{Tenant: "acme"}, 0},
		"tenant mints a bound key":   {tenant, domain.KeySpec{UserID: "u"}, 0},
		"admin names no tenant":      {domain.AdminCaller, domain.KeySpec{}, apperr.Invalid},
		"admin names a path":         {domain.AdminCaller, domain.KeySpec{Tenant: "../acme"}, apperr.Invalid},
		"tenant mints its equal":     {tenant, domain.KeySpec{}, apperr.Forbidden},
		"tenant names another":       {tenant, domain.KeySpec{Tenant: "zenith", UserID: "u"}, apperr.Forbidden},
		"bound key mints":            {bound, domain.KeySpec{AgentID: "support", UserID: "u"}, apperr.Forbidden},
		"the key is already expired": {tenant, domain.KeySpec{UserID: "u", ExpiresAt: time.Now()}, apperr.Invalid},
	} {
		minted, err := keys.Mint(t.Context(), try.caller, try.spec)
		if try.refusal != 0 {
			require.True(t, apperr.IsKind(err, try.refusal), "%s: %v", name, err)
			continue
		}
		require.NoError(t, err, name)
		identity, err := keys.Identify(t.Context(), domain.HashKey(minted.Secret))
		require.NoError(t, err, name)
		require.Equal(t, domain.Caller{Tenant: "acme", KeyID: minted.ID, UserID: try.spec.UserID}, identity.Caller)
	}
}

func TestTheAdminKeyReachesOnlyTheKeyRoutes(t *testing.T) {
	t.Parallel()
	gateway := newGateway(t)
	guard := access.NewGuard(domain.NewService(gateway, "the admin key"), access.GuardSettings{RequestsPerSecond: 100})
	_, err := guard.Admit(t.Context(), "the admin key", "/v1/keys/{id}")
	require.NoError(t, err)
	_, err = guard.Admit(t.Context(), "the admin key", "/v1/chats")
	require.ErrorIs(t, err, domain.ErrForbidden)

	_, err = domain.NewService(gateway, "").Identify(t.Context(), domain.HashKey(""))
	require.ErrorIs(t, err, domain.ErrUnauthorized, "an unset admin key admits nobody")
}

func TestABindingFillsInOmittedIDsAndRefusesOthers(t *testing.T) {
	t.Parallel()
	owner, err := domain.TenantCaller("acme").Owner("support", "")
	require.NoError(t, err)
	require.Equal(t, domain.Owner{AgentID: "support", UserID: "default"}, owner)
	_, err = domain.TenantCaller("acme").Owner("", "ana")
	require.EqualError(t, err, "agentId is required")

	ana := domain.Caller{Tenant: "acme", UserID: "ana"}
	filter, err := ana.Filter("", "")
	require.NoError(t, err)
	require.Equal(t, domain.Filter{UserID: "ana"}, filter)
	_, err = ana.Owner("support", "Ana")
	require.ErrorIs(t, err, domain.ErrForbidden)
	require.False(t, ana.Reaches(owner))
}

// issuedKeys stands in for the store under a fake clock, which a real connection would stall.
type issuedKeys map[domain.KeyHash]domain.Identity

func (k issuedKeys) Identify(_ context.Context, hash domain.KeyHash) (domain.Identity, error) {
	if identity, ok := k[hash]; ok {
		return identity, nil
	}
	return domain.Identity{}, domain.ErrUnauthorized
}

func TestAKeyStopsAtItsExpiryAndWithinFiveSecondsOfRevocation(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		issued := issuedKeys{domain.HashKey("revoked"): {}, domain.HashKey("expiring"): {ExpiresAt: time.Now().Add(time.Second)}}
		authenticator := domain.NewAuthenticator(issued)
		works := func(secret string) bool {
			_, err := authenticator.Authenticate(t.Context(), secret)
			return err == nil
		}
		require.True(t, works("revoked") && works("expiring"))

		delete(issued, domain.HashKey("revoked"))
		time.Sleep(time.Second)
		require.False(t, works("expiring"))
		require.True(t, works("revoked"), "the lookup is cached")
		time.Sleep(3 * time.Second)
		require.False(t, works("revoked"))
	})
}

func TestOneTenantsFloodDoesNotLimitAnother(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		guard := access.NewGuard(issuedKeys{
			domain.HashKey("loud"):  {Caller: domain.TenantCaller("loud")},
			domain.HashKey("quiet"): {Caller: domain.TenantCaller("quiet")},
		}, access.GuardSettings{RequestsPerSecond: 1})
		admit := func(key string) error {
			_, err := guard.Admit(t.Context(), key, "/v1/chats")
			return err
		}
		require.NoError(t, admit("loud"))
		require.ErrorIs(t, admit("loud"), domain.ErrRateLimited)
		require.NoError(t, admit("quiet"))
		time.Sleep(time.Second)
		require.NoError(t, admit("loud"))
	})
}

func TestOneUsersKeysCannotUseUpTheTenantsRequests(t *testing.T) {
	t.Parallel()
	keys := issuedKeys{
		domain.HashKey("ana"):     {Caller: domain.Caller{Tenant: "acme", UserID: "ana"}},
		domain.HashKey("ana's 2"): {Caller: domain.Caller{Tenant: "acme", AgentID: "support", UserID: "ana"}},
		domain.HashKey("ben"):     {Caller: domain.Caller{Tenant: "acme", UserID: "ben"}},
		domain.HashKey("agent"):   {Caller: domain.Caller{Tenant: "acme", AgentID: "support"}},
		domain.HashKey("tenant"):  {Caller: domain.TenantCaller("acme")},
	}
	admitted := func(ctx context.Context, guard *access.Guard, key string) (n int) {
		for range 1000 {
			if _, err := guard.Admit(ctx, key, "/v1/chats"); err == nil {
				n++
			}
		}
		return n
	}
	for _, settings := range []access.GuardSettings{{RequestsPerSecond: 100, OpenRequests: 9999}, {RequestsPerSecond: 99999, OpenRequests: 100}} {
		synctest.Test(t, func(t *testing.T) {
			guard := access.NewGuard(keys, settings)
			ctx, finish := context.WithCancel(t.Context())
			for key, want := range map[string]int{"ana": 10, "ben": 10, "agent": 75} {
				require.Equal(t, want, admitted(ctx, guard, key), key)
			}
			require.Zero(t, admitted(ctx, guard, "ana's 2"))
			require.Positive(t, admitted(ctx, guard, "tenant"))
			finish()
			time.Sleep(2 * time.Minute)
			require.Equal(t, 10, admitted(t.Context(), guard, "ana"))
		})
	}
}

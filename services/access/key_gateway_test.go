package access_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/internal/apperr"
	"github.com/threadkeep/threadkeep/services/access/domain"
)

func TestKeysAreStored(t *testing.T) {
	t.Parallel()
	keys := newGateway(t)
	create := func(t *testing.T, spec domain.KeySpec) (domain.Key, domain.KeyHash) {
		t.Helper()
		hash := domain.HashKey(domain.NewSecret())
		key, err := keys.Create(t.Context(), spec, hash, "hint")
		require.NoError(t, err)
		return key, hash
	}

	t.Run("a key is found by its hash as it was stored", func(t *testing.T) {
		spec := domain.KeySpec{
			Tenant: "found", Name: "phone", AgentID: "支援", UserID: "u'1", Trusted: true,
			ExpiresAt: time.Date(2001, 2, 3, 4, 5, 6, 0, time.UTC),
		}
		key, hash := create(t, spec)
		require.Equal(t, spec, key.KeySpec)
		found, err := keys.FindByHash(t.Context(), hash)
		require.NoError(t, err)
		require.Equal(t, key, found)

		tenant, err := keys.TenantOf(t.Context(), key.ID)
		require.NoError(t, err)
		require.Equal(t, spec.Tenant, tenant)
	})

	t.Run("only its own tenant can delete a key", func(t *testing.T) {
		key, hash := create(t, domain.KeySpec{Tenant: "owner"})
		require.ErrorIs(t, keys.Delete(t.Context(), "stranger", key.ID), domain.ErrKeyNotFound)
		require.ErrorIs(t, keys.Delete(t.Context(), "owner", "not an id"), domain.ErrKeyNotFound)
		require.NoError(t, keys.Delete(t.Context(), "owner", key.ID))

		_, err := keys.FindByHash(t.Context(), hash)
		require.ErrorIs(t, err, domain.ErrKeyNotFound)
		_, err = keys.TenantOf(t.Context(), key.ID)
		require.ErrorIs(t, err, domain.ErrKeyNotFound)
	})

	t.Run("a list pages through one tenant's keys, oldest first", func(t *testing.T) {
		var want []domain.Key
		for range 3 {
			key, _ := create(t, domain.KeySpec{Tenant: "listed"})
			want = append(want, key)
			create(t, domain.KeySpec{Tenant: "neighbour"})
		}
		first, err := keys.List(t.Context(), "listed", nil, 2)
		require.NoError(t, err)
		require.Equal(t, want[:2], first)
		rest, err := keys.List(t.Context(), "listed", &first[1].ID, 2)
		require.NoError(t, err)
		require.Equal(t, want[2:], rest)

		_, err = keys.List(t.Context(), "listed", new("forged"), 2)
		require.ErrorIs(t, err, apperr.ErrBadCursor)
	})
}

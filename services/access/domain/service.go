package domain

import (
	"context"
	"crypto/subtle"
	"errors"
	"strings"
	"time"

	"github.com/threadkeep/threadkeep/internal/apperr"
)

// AdminCaller is who ADMIN_API_KEY and the operator's commands act as.
var AdminCaller = Caller{Admin: true}

// Service mints, lists, revokes and identifies keys.
type Service struct {
	keys IKeyGateway
	// adminHash is nil when no admin key is set.
	adminHash []byte
}

// NewService returns a service with no admin key if adminKey is empty.
func NewService(keys IKeyGateway, adminKey string) *Service {
	service := &Service{keys: keys}
	if adminKey != "" {
		hash := HashKey(adminKey)
		service.adminHash = hash[:]
	}
	return service
}

// Mint creates a key. The admin mints any key; a tenant key mints bound ones.
func (s *Service) Mint(ctx context.Context, caller Caller, spec KeySpec) (MintedKey, error) {
	tenant, err := managedTenant(caller, spec.Tenant)
	if err != nil {
		return MintedKey{}, err
	}
	spec.Tenant = tenant
	binding, err := caller.Filter(spec.AgentID, spec.UserID)
	if err != nil {
		return MintedKey{}, err
	}
	if !caller.Admin && binding == (Filter{}) {
		return MintedKey{}, ErrForbidden.Saying("A tenant key mints only bound keys: give agentId, userId or both.")
	}
	if strings.HasPrefix(spec.UserID, ReservedUserPrefix) {
		return MintedKey{}, apperr.Field("userId", "must not start with the control character U+0001")
	}
	if expired(spec.ExpiresAt, time.Now()) {
		return MintedKey{}, apperr.Field("expiresAt", "must be in the future")
	}

	secret := NewSecret()
	key, err := s.keys.Create(ctx, spec, HashKey(secret), secret[len(secret)-hintLength:])
	if err != nil {
		return MintedKey{}, err
	}
	return MintedKey{Key: key, Secret: secret}, nil
}

// List returns a page of the tenant's keys.
func (s *Service) List(ctx context.Context, caller Caller, query KeyQuery) (KeyPage, error) {
	tenant, err := managedTenant(caller, query.Tenant)
	if err != nil {
		return KeyPage{}, err
	}
	keys, err := s.keys.List(ctx, tenant, query.After, query.Limit+1)
	if err != nil || len(keys) <= query.Limit {
		return KeyPage{Keys: keys}, err
	}
	return KeyPage{Keys: keys[:query.Limit], Next: &keys[query.Limit-1].ID}, nil
}

// Revoke deletes a key. Every role refuses it once its cache entry runs out.
func (s *Service) Revoke(ctx context.Context, caller Caller, id string) (err error) {
	var named Tenant
	if caller.Admin {
		if named, err = s.keys.TenantOf(ctx, id); err != nil {
			return err
		}
	}
	tenant, err := managedTenant(caller, named)
	if err != nil {
		return err
	}
	return s.keys.Delete(ctx, tenant, id)
}

// Identify looks a key up without any cache. Expiry is left to the [Authenticator].
func (s *Service) Identify(ctx context.Context, hash KeyHash) (Identity, error) {
	if subtle.ConstantTimeCompare(hash[:], s.adminHash) == 1 {
		return Identity{Caller: AdminCaller}, nil
	}
	key, err := s.keys.FindByHash(ctx, hash)
	if errors.Is(err, ErrKeyNotFound) {
		return Identity{}, ErrUnauthorized
	}
	if err != nil {
		return Identity{}, err
	}
	caller := Caller{Tenant: key.Tenant, KeyID: key.ID, AgentID: key.AgentID, UserID: key.UserID, Trusted: key.Trusted}
	return Identity{Caller: caller, ExpiresAt: key.ExpiresAt}, nil
}

// managedTenant returns the tenant whose keys the caller is asking to manage.
func managedTenant(caller Caller, named Tenant) (Tenant, error) {
	switch {
	case caller.Bound():
		return "", ErrForbidden.Saying("A bound key manages no keys.")
	case caller.Admin && named == "":
		return "", apperr.Field("tenant", "is required with the admin key")
	case caller.Admin:
		return named, named.Validate()
	case named != "" && named != caller.Tenant:
		return "", ErrForbidden.Saying("This key belongs to another tenant.")
	default:
		return caller.Tenant, nil
	}
}

func expired(expiresAt, now time.Time) bool { return !expiresAt.IsZero() && !now.Before(expiresAt) }

package domain

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"time"
)

const (
	secretPrefix = "tk_"
	secretBytes  = 32
	hintLength   = 4
)

// Key is what is known of an API key. Its secret is shown once and never stored.
type Key struct {
	ID string
	KeySpec
	// Hint is the end of the secret, to tell keys apart.
	Hint      string
	CreatedAt time.Time
}

// KeySpec describes a key to mint.
type KeySpec struct {
	Tenant  Tenant
	Name    string
	AgentID string
	UserID  string
	Trusted bool
	// ExpiresAt is zero for a key that does not expire.
	ExpiresAt time.Time
}

// MintedKey is a new key together with its secret.
type MintedKey struct {
	Key
	Secret string
}

// KeyHash is the SHA-256 of a secret.
type KeyHash [sha256.Size]byte

// HashKey returns the form in which a secret is stored and sent between roles.
func HashKey(secret string) KeyHash { return sha256.Sum256([]byte(secret)) }

// NewSecret returns a random key.
func NewSecret() string {
	random := make([]byte, secretBytes)
	_, _ = rand.Read(random) // It never fails.
	return secretPrefix + hex.EncodeToString(random)
}

// Identity is what a key stands for, and until when.
type Identity struct {
	Caller    Caller
	ExpiresAt time.Time
}

// KeyQuery asks for a page of keys, oldest first.
type KeyQuery struct {
	// Tenant is needed only by the admin key.
	Tenant Tenant
	// After is the id of the last key of the previous page.
	After *string
	Limit int
}

// KeyPage is a page of keys. Next is nil on the last page.
type KeyPage struct {
	Keys []Key
	Next *string
}

// IKeyGateway stores tenants and their keys.
type IKeyGateway interface {
	// Create stores a key, and its tenant if that is new.
	Create(ctx context.Context, spec KeySpec, hash KeyHash, hint string) (Key, error)
	// FindByHash searches all tenants. It returns expired keys too, and
	// ErrKeyNotFound for an unknown or revoked one.
	FindByHash(ctx context.Context, hash KeyHash) (Key, error)
	// TenantOf searches all tenants, and returns ErrKeyNotFound for an unknown id.
	TenantOf(ctx context.Context, id string) (Tenant, error)
	// List returns up to limit keys, oldest first, after the given id if it is not nil.
	List(ctx context.Context, tenant Tenant, after *string, limit int) ([]Key, error)
	// Delete returns ErrKeyNotFound unless the tenant has that key.
	Delete(ctx context.Context, tenant Tenant, id string) error
}

// Package dtos holds the wire shapes of the key routes.
package dtos

import (
	"time"

	"github.com/threadkeep/threadkeep/internal/apperr"
	"github.com/threadkeep/threadkeep/internal/httpapi"
	"github.com/threadkeep/threadkeep/services/access/domain"
)

// CreateKey asks for a new key.
type CreateKey struct {
	Name      string     `json:"name,omitempty" maxLength:"256"`
	AgentID   string     `json:"agentId,omitempty" minLength:"1" maxLength:"256" doc:"Binds the key to this agent."`
	UserID    string     `json:"userId,omitempty" minLength:"1" maxLength:"256" doc:"Binds the key to this user."`
	Trusted   bool       `json:"trusted,omitempty" doc:"Lifts the limits on a key that is bound to a user. Keep such a key out of browsers."`
	ExpiresAt *time.Time `json:"expiresAt,omitempty"`
	Tenant    string     `json:"tenant,omitempty" minLength:"1" maxLength:"64" doc:"Required with the admin key. A new tenant is created."`
}

// ToSpec maps the request to the domain.
func (c CreateKey) ToSpec() (domain.KeySpec, error) {
	spec := domain.KeySpec{Tenant: domain.Tenant(c.Tenant), Name: c.Name, AgentID: c.AgentID, UserID: c.UserID, Trusted: c.Trusted}
	if c.ExpiresAt != nil {
		// The zero time would read as "never", and a later year cannot be written as RFC 3339.
		if spec.ExpiresAt = c.ExpiresAt.UTC(); spec.ExpiresAt.IsZero() || spec.ExpiresAt.Year() > 9999 {
			return spec, apperr.Field("expiresAt", "must be in the future, and before the year 10000")
		}
	}
	return spec, nil
}

// ListKeys asks for a page of keys.
type ListKeys struct {
	httpapi.PageQuery

	Tenant string `query:"tenant" minLength:"1" maxLength:"64" doc:"Required with the admin key."`
}

// KeyPath names one key.
type KeyPath struct {
	ID string `path:"id"`
}

// Key describes a key without its secret.
type Key struct {
	ID        string    `json:"id"`
	Tenant    string    `json:"tenant"`
	Name      string    `json:"name,omitempty"`
	AgentID   string    `json:"agentId,omitempty"`
	UserID    string    `json:"userId,omitempty"`
	Trusted   bool      `json:"trusted"`
	Hint      string    `json:"hint" doc:"The last characters of the key."`
	ExpiresAt time.Time `json:"expiresAt,omitzero"`
	CreatedAt time.Time `json:"createdAt"`
}

// MintedKey is a new key.
type MintedKey struct {
	Key

	Secret string `json:"key" doc:"The key itself. It is shown only this once."`
}

// Identity describes the key that made the request.
type Identity struct {
	KeyID   string `json:"keyId"`
	Tenant  string `json:"tenant"`
	AgentID string `json:"agentId,omitempty"`
	UserID  string `json:"userId,omitempty"`
	Trusted bool   `json:"trusted"`
}

// FromKey maps a key to the wire.
func FromKey(key domain.Key) Key {
	return Key{
		ID: key.ID, Tenant: string(key.Tenant), Name: key.Name, AgentID: key.AgentID, UserID: key.UserID,
		Trusted: key.Trusted, Hint: key.Hint, ExpiresAt: key.ExpiresAt, CreatedAt: key.CreatedAt,
	}
}

// FromCaller maps a caller to the wire.
func FromCaller(caller domain.Caller) Identity {
	return Identity{KeyID: caller.KeyID, Tenant: string(caller.Tenant), AgentID: caller.AgentID, UserID: caller.UserID, Trusted: caller.Trusted}
}

// Package domain holds tenants, keys, and the rules for what a key may reach.
package domain

import (
	"cmp"
	"context"
	"regexp"
	"unicode/utf8"

	"github.com/threadkeep/threadkeep/internal/apperr"
)

const (
	// DefaultUser is the user meant when a request names none.
	DefaultUser = "default"
	// ReservedUserPrefix starts the ids of users that the product makes up. No key can be bound to one.
	ReservedUserPrefix = "\x01"
	// MaxIDLength bounds the caller's own ids, in characters.
	MaxIDLength = 256
)

// Tenant is the name of a customer whose data is kept apart from all others'.
type Tenant string

// A tenant's name ends up in object keys and trace ids, so it is kept plain.
var tenantName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$`)

// Validate refuses a name that a new tenant may not have.
func (t Tenant) Validate() error {
	if !tenantName.MatchString(string(t)) {
		return apperr.Field("tenant", "must be 1 to 64 ASCII letters, digits, '.', '_' or '-', starting with a letter or digit")
	}
	return nil
}

// Owner is the agent and the user that a chat belongs to. Both are always set.
type Owner struct {
	AgentID string
	UserID  string
}

// Filter selects owners. An empty field matches any.
type Filter struct {
	AgentID string
	UserID  string
}

// Matches reports whether the filter selects the owner.
func (f Filter) Matches(owner Owner) bool {
	return (f.AgentID == "" || f.AgentID == owner.AgentID) && (f.UserID == "" || f.UserID == owner.UserID)
}

// Caller is whoever a request acts for. AgentID and UserID are its binding, and
// are empty where the key is not bound.
type Caller struct {
	Tenant  Tenant
	KeyID   string
	AgentID string
	UserID  string
	Trusted bool
	// Admin marks ADMIN_API_KEY, which has no tenant and only manages keys.
	Admin bool
}

// TenantCaller reaches everything in the tenant. It is for background work.
func TenantCaller(tenant Tenant) Caller { return Caller{Tenant: tenant} }

// Bound reports whether the key is fixed to an agent, a user or both.
func (c Caller) Bound() bool { return c.AgentID != "" || c.UserID != "" }

// Restricted reports whether the key may sit in a user's browser, and so must
// not steer the model or speak for the assistant.
func (c Caller) Restricted() bool { return c.UserID != "" && !c.Trusted }

// Share is how much of a tenant's limit the keys with this binding may use together,
// so that one user or one agent cannot shut the others out.
func (c Caller) Share(limit int) int {
	switch {
	case c.UserID != "":
		return max(limit/10, 1)
	case c.AgentID != "":
		return max(limit*3/4, 1)
	default:
		return limit
	}
}

// Account is whose use a limit counts: a binding, or with an empty one the whole tenant.
type Account struct {
	Tenant  Tenant
	Binding Filter
}

// Account returns the account that the caller's share is counted in. All of a user's keys have one.
func (c Caller) Account() Account {
	if c.UserID != "" {
		return Account{Tenant: c.Tenant, Binding: Filter{UserID: c.UserID}}
	}
	return Account{Tenant: c.Tenant, Binding: c.Binding()}
}

// Binding is the filter for everything that the caller reaches.
func (c Caller) Binding() Filter { return Filter{AgentID: c.AgentID, UserID: c.UserID} }

// Reaches reports whether the owner's records exist as far as the caller can tell.
func (c Caller) Reaches(owner Owner) bool { return c.Binding().Matches(owner) }

// Filter applies the binding to the ids of a request in which an omitted id
// means "any": a list, status, export or erasure.
func (c Caller) Filter(agentID, userID string) (Filter, error) {
	if err := cmp.Or(checkID("agentId", agentID, c.AgentID), checkID("userId", userID, c.UserID)); err != nil {
		return Filter{}, err
	}
	return Filter{AgentID: cmp.Or(agentID, c.AgentID), UserID: cmp.Or(userID, c.UserID)}, nil
}

// Owner applies the binding to the ids of any other request: the agent must be
// known, and an omitted user is [DefaultUser].
func (c Caller) Owner(agentID, userID string) (Owner, error) {
	named, err := c.Filter(agentID, userID)
	if err != nil {
		return Owner{}, err
	}
	if named.AgentID == "" {
		return Owner{}, apperr.Field("agentId", "is required")
	}
	return Owner{AgentID: named.AgentID, UserID: cmp.Or(named.UserID, DefaultUser)}, nil
}

func checkID(field, named, bound string) error {
	if utf8.RuneCountInString(named) > MaxIDLength {
		return apperr.Field(field, "must be at most %d characters long", MaxIDLength)
	}
	if named != "" && bound != "" && named != bound {
		return ErrForbidden.Saying("This key is bound to another %s.", field)
	}
	return nil
}

type callerKey struct{}

// WithCaller records who a request acts for.
func WithCaller(ctx context.Context, caller Caller) context.Context {
	return context.WithValue(ctx, callerKey{}, caller)
}

// CallerFrom returns who the request acts for. Outside an authenticated request
// the caller has no tenant, for which row-level security shows no rows.
func CallerFrom(ctx context.Context) Caller {
	caller, _ := ctx.Value(callerKey{}).(Caller)
	return caller
}

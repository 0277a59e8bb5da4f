package domain

import (
	"cmp"
	"strings"
	"unicode/utf8"

	"github.com/threadkeep/threadkeep/internal/apperr"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	chat "github.com/threadkeep/threadkeep/services/chat/domain"
)

// Owners applies the caller's binding. A wider scope drops one side of the owner,
// which a key that is bound on that side may not do.
func (in SearchInput) Owners(caller access.Caller) (OwnerFilter, error) {
	named, err := caller.Filter(in.AgentID, in.UserID)
	if err != nil {
		return OwnerFilter{}, err
	}
	if caller.Restricted() && in.Filter.AdmitsKind(KindEvent) {
		return OwnerFilter{}, access.ErrForbidden.Saying("A key that is bound to a user cannot search events, unless it is trusted.")
	}
	if in.Scope == ScopePeer {
		if caller.AgentID != "" {
			return OwnerFilter{}, access.ErrForbidden.Saying("A key that is bound to an agent cannot search with scope peer.")
		}
		return OwnerFilter{Tenant: caller.Tenant, UserID: cmp.Or(named.UserID, access.DefaultUser)}, nil
	}
	owner, err := caller.Owner(in.AgentID, in.UserID)
	switch {
	case err != nil:
		return OwnerFilter{}, err
	case in.Scope == "" || in.Scope == ScopeUser:
		return OwnerFilter{Tenant: caller.Tenant, AgentID: owner.AgentID, UserID: owner.UserID}, nil
	case in.Scope != ScopeAgent:
		return OwnerFilter{}, apperr.Field("scope", "must be user, agent or peer")
	case caller.UserID != "":
		return OwnerFilter{}, access.ErrForbidden.Saying("A key that is bound to a user cannot search with scope agent.")
	default:
		return OwnerFilter{Tenant: caller.Tenant, AgentID: owner.AgentID}, nil
	}
}

// Validate checks the request's limits.
func (in SearchInput) Validate() error {
	switch {
	case in.Query != "" && strings.TrimSpace(in.Query) == "":
		return apperr.Field("query", "must not be blank")
	case utf8.RuneCountInString(in.Query) > MaxQueryLength:
		return apperr.Field("query", "must be at most %d characters long", MaxQueryLength)
	case in.Limit < 0 || in.Limit > MaxLimit:
		return apperr.Field("limit", "must be from 1 to %d", MaxLimit)
	case in.Offset < 0 || in.Offset > MaxDepth-cmp.Or(in.Limit, DefaultLimit):
		return apperr.Field("offset", "must be from 0 to %d less the limit", MaxDepth)
	case in.Wait != nil && (*in.Wait < 0 || *in.Wait > MaxWait):
		return apperr.Field("waitMs", "must be from 0 to %d", MaxWait.Milliseconds())
	}
	return cmp.Or(ValidateContext(in.Context), validateRelevance(in.MinRelevance), in.Filter.validate())
}

func validateRelevance(least float64) error {
	if least < 0 || least > 1 {
		return apperr.Field("minRelevance", "must be from 0 to 1")
	}
	return nil
}

func (f Filter) validate() error {
	for _, kind := range f.Kinds {
		if kind != KindMessage && kind != KindFact && kind != KindEvent && kind != KindDocument {
			return apperr.Field("kinds", "may hold only message, fact, document and event")
		}
	}
	switch chat.Role(f.Role) {
	case "", chat.RoleUser, chat.RoleAssistant, chat.RoleSystem, chat.RoleTool:
	default:
		return apperr.Field("role", "must be user, assistant, system or tool")
	}
	switch {
	case !f.After.IsZero() && !f.Before.IsZero() && f.Before.Before(f.After):
		return apperr.Field("before", "must not be earlier than after")
	case f.Exclude.FromSeq < 0:
		return apperr.Field("exclude.fromSeq", "must not be negative")
	case f.Exclude.FromSeq > 0 && f.Exclude.ChatID == "":
		return apperr.Field("exclude.chatId", "is required")
	}
	return nil
}

// ValidateContext checks how many neighbouring messages a request asks for.
func ValidateContext(neighbours int) error {
	if neighbours < 0 || neighbours > MaxContext {
		return apperr.Field("context", "must be from 0 to %d", MaxContext)
	}
	return nil
}

// Validate checks the request's limits.
func (in ContextInput) Validate() error {
	if in.MaxTokens < 0 || in.MaxTokens > MaxContextTokens {
		return apperr.Field("maxTokens", "must be from 0 to %d", MaxContextTokens)
	}
	if in.MinRelevance != nil {
		if err := validateRelevance(*in.MinRelevance); err != nil {
			return err
		}
	}
	return Filter{Exclude: in.Exclude}.validate()
}

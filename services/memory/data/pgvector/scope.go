package pgvector

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/threadkeep/threadkeep/services/memory/domain"
)

// key stands for an agent's or a user's id, which may be too long for a B-tree
// and is better not kept at all.
type key = [16]byte

func keyOf(id string) key {
	sum := sha256.Sum256([]byte(id))
	return key(sum[:])
}

// shared is the key on the side where a bank of facts names nobody.
var shared = keyOf("")

// owner identifies a scope within a tenant and a generation.
type owner struct{ agent, user key }

func (o owner) compare(other owner) int {
	return cmp.Or(bytes.Compare(o.agent[:], other.agent[:]), bytes.Compare(o.user[:], other.user[:]))
}

// scopeRow is one agent and user's part of the index.
type scopeRow struct {
	id                        int64
	nextOrdinal               int32
	messages, facts, passages int
	// events counts those of messages that the status leaves out: events, and sections of documents.
	events int
	// embedded is the ordinal below which every passage has its vector. Only a search reads it.
	embedded int32
}

// tally counts an item into the scope, or out of it with a sign of -1.
func (s *scopeRow) tally(kind domain.Kind, passages, sign int) {
	if kind == domain.KindFact {
		s.facts += sign
	} else {
		s.messages += sign
	}
	if kind == domain.KindEvent || kind == domain.KindDocument {
		s.events += sign
	}
	s.passages += sign * passages
}

// covered returns a query for the scopes that [domain.OwnerFilter.Covers] describes.
// Each case has a statement of its own, so that each gets its own index.
func covered(columns string, scope domain.OwnerFilter, generation domain.Generation) (sql string, args []any) {
	from := `SELECT ` + columns + ` FROM scope WHERE generation = $1 AND tenant = $2`
	agent := keyOf(scope.AgentID)
	var users []key
	for _, id := range scope.Users() {
		users = append(users, keyOf(id))
	}
	orTenantBank := ` UNION ALL ` + from + ` AND agent_key = $4 AND user_key = $4`
	switch {
	case scope.AgentID != "" && scope.UserID != "":
		return from + ` AND agent_key IN ($3, $5) AND user_key = ANY ($4)`, []any{generation.ID, scope.Tenant, agent, append(users, shared), shared}
	case scope.AgentID != "":
		return from + ` AND agent_key = $3` + orTenantBank, []any{generation.ID, scope.Tenant, agent, shared}
	case scope.UserID != "":
		return from + ` AND user_key = ANY ($3)` + orTenantBank, []any{generation.ID, scope.Tenant, users, shared}
	default:
		return from, []any{generation.ID, scope.Tenant}
	}
}

// Count sums the counters of the covered scopes.
func (g *Gateway) Count(ctx context.Context, scope domain.OwnerFilter, generation domain.Generation) (domain.Counts, error) {
	scopes, args := covered(`messages - events AS messages, facts, next_ordinal - first_waiting AS waiting, indexed_at`, scope, generation)
	sql := `SELECT coalesce(sum(messages), 0), coalesce(sum(facts), 0), coalesce(sum(waiting), 0), max(indexed_at) FROM (` + scopes + `) covered`
	var (
		counts    domain.Counts
		indexedAt *time.Time
	)
	batch := g.batch(scope.Tenant)
	batch.Queue(sql, args...).QueryRow(func(row pgx.Row) error {
		return row.Scan(&counts.Messages, &counts.Facts, &counts.Unembedded, &indexedAt)
	})
	if err := batch.Send(ctx); err != nil {
		return domain.Counts{}, fmt.Errorf("count items: %w", err)
	}
	if indexedAt != nil {
		counts.LastIndexedAt = indexedAt.UTC()
	}
	return counts, nil
}

// Package honcho is the memory backend on a Honcho server.
//
// Honcho has no idempotency and deletes only whole sessions. So each write goes
// into a session of its own, which counts only once a ledger in the memory
// database names it, and an item is deleted by copying the rest of its session.
package honcho

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
	"golang.org/x/sync/semaphore"

	"github.com/threadkeep/threadkeep/internal/postgres"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	"github.com/threadkeep/threadkeep/services/memory/domain"
)

// maxWriters leaves searches most of the pool. A writer holds one connection while it calls Honcho, and borrows a second.
const maxWriters = 4

// Config says where Honcho is.
type Config struct {
	BaseURL string
	// Token is an admin token, or empty if the server asks for none.
	Token string
	// EmbedWait bounds the wait for Honcho to embed what it was just given. Zero suits a server that embeds nothing.
	EmbedWait time.Duration
}

// Gateway implements domain.IMemoryGateway.
type Gateway struct {
	db        *postgres.DB
	api       api
	embedWait time.Duration
	writers   *semaphore.Weighted
	log       *slog.Logger
}

// New returns a gateway that keeps its ledger in the memory database.
func New(db *postgres.DB, config Config, log *slog.Logger) *Gateway {
	return &Gateway{
		db:        db,
		api:       newAPI(config),
		embedWait: config.EmbedWait,
		writers:   semaphore.NewWeighted(maxWriters),
		log:       log,
	}
}

// Check fails unless Honcho answers and accepts the token.
func (g *Gateway) Check(ctx context.Context) error {
	_, err := g.api.workspaces(ctx, "none")
	return err
}

// Prepare records the generation. A tenant's workspace is made with its first write.
func (g *Gateway) Prepare(ctx context.Context, generation domain.Generation) error {
	_, err := g.db.Exec(ctx, `INSERT INTO honcho_generation (id) VALUES ($1) ON CONFLICT DO NOTHING`, generation.ID)
	return err
}

// Drop finds the generation's workspaces in Honcho itself, so it also works after the ledger was lost.
func (g *Gateway) Drop(ctx context.Context, generation domain.Generation) error {
	const closeSQL = `
		INSERT INTO honcho_generation (id, dropped) VALUES ($1, true)
		ON CONFLICT (id) DO UPDATE SET dropped = true`
	if _, err := g.db.Exec(ctx, closeSQL, generation.ID); err != nil {
		return err
	}
	workspaces, err := g.api.workspaces(ctx, generation.ID)
	switch {
	case errors.Is(err, errNoAddress) && generation.Backend == domain.BackendHoncho:
		g.log.WarnContext(ctx, "an old index stays in Honcho, since HONCHO_BASE_URL is no longer set; delete its workspaces there",
			generationTag, generation.ID)
	case err != nil && !errors.Is(err, errNoAddress):
		return err
	}
	for _, workspace := range workspaces {
		if err := g.api.deleteWorkspace(ctx, workspace.ID); err != nil {
			return err
		}
	}
	_, err = g.db.Exec(ctx, `SELECT purge_honcho_generation($1)`, generation.ID)
	return err
}

// Cursors returns the stored cursor of each known source.
func (g *Gateway) Cursors(ctx context.Context, tenant access.Tenant, generation domain.Generation, sourceIDs []string) (map[string]domain.Cursor, error) {
	const sql = `SELECT id, revision, seq FROM honcho_source WHERE generation = $1 AND tenant = $3 AND id = ANY ($2)`
	cursors := map[string]domain.Cursor{}
	var id string
	var cursor domain.Cursor
	err := g.each(ctx, tenant, sql, []any{generation.ID, sourceIDs, tenant}, []any{&id, &cursor.Revision, &cursor.Seq}, func() { cursors[id] = cursor })
	return cursors, err
}

// Tally counts the ledger's items. It does not notice what someone else deleted in Honcho.
func (g *Gateway) Tally(ctx context.Context, tenant access.Tenant, generation domain.Generation, sourceIDs []string) (map[string]int64, error) {
	const sql = `SELECT source_id, count(*) FROM honcho_item WHERE generation = $1 AND tenant = $3 AND source_id = ANY ($2) GROUP BY source_id`
	tally := map[string]int64{}
	var id string
	var items int64
	err := g.each(ctx, tenant, sql, []any{generation.ID, sourceIDs, tenant}, []any{&id, &items}, func() { tally[id] = items })
	return tally, err
}

// coveredSQL is domain.OwnerFilter.Covers for the source s. $3 is its Users, and $4 is nobody, which in a scope means any.
const coveredSQL = `
	s.tenant = $5 AND CASE
	WHEN ($2::text, ($3::text[])[1]) = ($4::text, $4::text) OR (s.agent_key, s.user_key) = ($4, $4) THEN true
	WHEN $3[1] = $4 THEN s.agent_key = $2
	WHEN $2 = $4 THEN s.user_key = ANY ($3)
	ELSE s.agent_key IN ($2, $4) AND s.user_key = ANY ($3 || $4)
	END`

func coveredArgs(scope domain.OwnerFilter, generation domain.Generation) []any {
	return []any{generation.ID, keyOf(scope.AgentID), userKeys(scope), nobody, scope.Tenant}
}

func userKeys(scope domain.OwnerFilter) (keys []string) {
	for _, id := range scope.Users() {
		keys = append(keys, keyOf(id))
	}
	return keys
}

// Count counts the ledger's items in the sources that the scope covers.
func (g *Gateway) Count(ctx context.Context, scope domain.OwnerFilter, generation domain.Generation) (domain.Counts, error) {
	const sql = `
		SELECT count(*) FILTER (WHERE i.kind = 'message'), count(*) FILTER (WHERE i.kind = 'fact'), max(s.indexed_at)
		FROM honcho_source s
		JOIN honcho_item i ON i.generation = s.generation AND i.tenant = s.tenant AND i.source_id = s.id
		WHERE s.generation = $1 AND ` + coveredSQL
	var counts domain.Counts
	var last pgtype.Timestamptz
	args := coveredArgs(scope, generation)
	err := g.each(ctx, scope.Tenant, sql, args, []any{&counts.Messages, &counts.Facts, &last}, func() { counts.LastIndexedAt = last.Time })
	return counts, err
}

// each runs a query on the tenant's part of the ledger, scanning each row into targets before it calls visit.
func (g *Gateway) each(ctx context.Context, tenant access.Tenant, sql string, args, targets []any, visit func()) error {
	_, err := postgres.Collect(ctx, g.db, string(tenant), func(row pgx.CollectableRow) (none struct{}, err error) {
		if err = row.Scan(targets...); err == nil {
			visit()
		}
		return none, err
	}, sql, args...)
	if err != nil {
		return fmt.Errorf("read the ledger: %w", err)
	}
	return nil
}

// EmbedNext has nothing to do, since Honcho embeds by itself.
func (*Gateway) EmbedNext(context.Context, domain.Generation) (bool, error) { return false, nil }

// EmbeddingBacklog is empty, since Honcho does not tell of its own.
func (*Gateway) EmbeddingBacklog(context.Context, domain.OwnerFilter, domain.Generation) (domain.Backlog, error) {
	return domain.Backlog{}, nil
}

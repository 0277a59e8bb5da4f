// Package generations keeps the list of index generations in the memory database.
package generations

import (
	"context"
	"errors"
	"fmt"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	"github.com/threadkeep/threadkeep/internal/entityid"
	"github.com/threadkeep/threadkeep/internal/postgres"
	"github.com/threadkeep/threadkeep/services/memory/domain"
)

// Gateway implements domain.IGenerationStore.
type Gateway struct {
	db *postgres.DB
}

// New returns the list in a memory database.
func New(db *postgres.DB) *Gateway { return &Gateway{db: db} }

// List returns every generation, oldest first.
func (g *Gateway) List(ctx context.Context) (domain.Generations, error) {
	const sql = `
		SELECT id, backend, provider, model, base_url, format, state, mark, created_at, now() - changed_at
		FROM catalog
		ORDER BY id`
	all, err := postgres.Collect(ctx, g.db, postgres.NoTenant, func(row pgx.CollectableRow) (one domain.Generation, err error) {
		var id uuid.UUID
		err = row.Scan(&id, &one.Backend, &one.Model.Provider, &one.Model.Name, &one.Model.BaseURL,
			&one.Format, &one.State, &one.Mark, &one.CreatedAt, &one.InState)
		one.ID = domain.GenerationEntity.Format(id)
		return one, err
	}, sql)
	if err != nil {
		return nil, fmt.Errorf("list generations: %w", err)
	}
	return all, nil
}

// Begin adds a filling generation, unless there is one.
func (g *Gateway) Begin(ctx context.Context, spec domain.IndexSpec) error {
	const sql = `
		INSERT INTO catalog (id, backend, provider, model, base_url, format, state)
		VALUES ($1, $2, $3, $4, $5, $6, 'filling')
		ON CONFLICT DO NOTHING`
	_, err := g.db.Exec(ctx, sql, entityid.NewUUID(), spec.Backend, spec.Model.Provider, spec.Model.Name, spec.Model.BaseURL, domain.IndexFormat)
	return err
}

// Relocate records the address of a model on every generation that uses it.
func (g *Gateway) Relocate(ctx context.Context, model domain.Model) error {
	_, err := g.db.Exec(ctx, `UPDATE catalog SET base_url = $3 WHERE provider = $1 AND model = $2`, model.Provider, model.Name, model.BaseURL)
	return err
}

// Promote makes a filling generation the active one and retires its predecessor.
func (g *Gateway) Promote(ctx context.Context, id string) error {
	// The lock comes first so that a second replica sees the first one's promotion.
	batch := g.db.Batch(postgres.NoTenant)
	batch.Queue(`SELECT FROM catalog WHERE id = $1 FOR UPDATE`, key(id))
	batch.Queue(`
		UPDATE catalog SET state = 'retired', changed_at = now()
		WHERE state = 'active' AND EXISTS (SELECT FROM catalog WHERE id = $1 AND state = 'filling')`, key(id))
	batch.Queue(`UPDATE catalog SET state = 'active', changed_at = now() WHERE id = $1 AND state = 'filling'`, key(id))
	return batch.Send(ctx)
}

// Retire takes a generation out of use for good.
func (g *Gateway) Retire(ctx context.Context, id string) error {
	_, err := g.db.Exec(ctx, `UPDATE catalog SET state = 'retired', changed_at = now() WHERE id = $1 AND state <> 'retired'`, key(id))
	return err
}

// Forget removes the record of a retired generation.
func (g *Gateway) Forget(ctx context.Context, id string) error {
	_, err := g.db.Exec(ctx, `DELETE FROM catalog WHERE id = $1 AND state = 'retired'`, key(id))
	return err
}

// Mark raises a generation's mark to at least the given one, and returns the result.
func (g *Gateway) Mark(ctx context.Context, id string, mark int64) (int64, error) {
	err := g.db.QueryRow(ctx, `UPDATE catalog SET mark = greatest(mark, $2) WHERE id = $1 RETURNING mark`, key(id), mark).Scan(&mark)
	if errors.Is(err, pgx.ErrNoRows) {
		return 0, domain.ErrNoGeneration
	}
	return mark, err
}

// key returns the nil UUID, which matches no row, for an id that is not ours.
func key(id string) uuid.UUID {
	parsed, _ := domain.GenerationEntity.Parse(id)
	return parsed
}

// Package postgres stores tenants and keys in the chat database.
package postgres

import (
	"context"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	"github.com/threadkeep/threadkeep/internal/apperr"
	"github.com/threadkeep/threadkeep/internal/postgres"
	"github.com/threadkeep/threadkeep/services/access/domain"
)

// KeyGateway implements domain.IKeyGateway.
type KeyGateway struct {
	db *postgres.DB
}

// NewKeyGateway returns a gateway on the chat database.
func NewKeyGateway(db *postgres.DB) *KeyGateway { return &KeyGateway{db: db} }

// Create implements domain.IKeyGateway.
func (g *KeyGateway) Create(ctx context.Context, spec domain.KeySpec, hash domain.KeyHash, hint string) (domain.Key, error) {
	const sql = `
		WITH new_tenant AS (
			INSERT INTO tenant (tenant) VALUES (@tenant) ON CONFLICT DO NOTHING
		)
		INSERT INTO api_key (tenant, id, hash, hint, name, agent_id, user_id, trusted, expires_at)
		VALUES (@tenant, @id, @hash, @hint, @name, @agent_id, @user_id, @trusted, @expires_at)
		RETURNING ` + keyColumns
	return one(postgres.Collect(ctx, g.db, string(spec.Tenant), toKey, sql, toCreate(spec, hash, hint)))
}

// FindByHash implements domain.IKeyGateway.
func (g *KeyGateway) FindByHash(ctx context.Context, hash domain.KeyHash) (domain.Key, error) {
	return one(postgres.Collect(ctx, g.db, postgres.NoTenant, toKey, `SELECT `+keyColumns+` FROM find_key($1)`, hash[:]))
}

// TenantOf implements domain.IKeyGateway.
func (g *KeyGateway) TenantOf(ctx context.Context, id string) (domain.Tenant, error) {
	keyID, ok := keyEntity.Parse(id)
	if !ok {
		return "", domain.ErrKeyNotFound
	}
	return one(postgres.Collect(ctx, g.db, postgres.NoTenant, pgx.RowTo[domain.Tenant], `SELECT tenant_of_key($1)`, keyID))
}

// List implements domain.IKeyGateway.
func (g *KeyGateway) List(ctx context.Context, tenant domain.Tenant, after *string, limit int) ([]domain.Key, error) {
	var afterID uuid.UUID
	if after != nil {
		var ok bool
		if afterID, ok = keyEntity.Parse(*after); !ok {
			return nil, apperr.ErrBadCursor
		}
	}
	const sql = `
		SELECT ` + keyColumns + `
		FROM api_key
		WHERE tenant = $1 AND id > $2
		ORDER BY id
		LIMIT $3`
	return postgres.Collect(ctx, g.db, string(tenant), toKey, sql, tenant, afterID, limit)
}

// Delete implements domain.IKeyGateway.
func (g *KeyGateway) Delete(ctx context.Context, tenant domain.Tenant, id string) error {
	keyID, ok := keyEntity.Parse(id)
	if !ok {
		return domain.ErrKeyNotFound
	}
	const sql = `DELETE FROM api_key WHERE tenant = $1 AND id = $2 RETURNING ` + keyColumns
	_, err := one(postgres.Collect(ctx, g.db, string(tenant), toKey, sql, tenant, keyID))
	return err
}

func one[T any](rows []T, err error) (none T, _ error) {
	if err != nil {
		return none, err
	}
	if len(rows) == 0 {
		return none, domain.ErrKeyNotFound
	}
	return rows[0], nil
}

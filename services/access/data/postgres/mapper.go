package postgres

import (
	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/threadkeep/threadkeep/internal/entityid"
	"github.com/threadkeep/threadkeep/services/access/domain"
)

const (
	keyEntity  = entityid.Entity("key")
	keyColumns = `id, tenant, name, agent_id, user_id, trusted, expires_at, hint, created_at`
)

func toCreate(spec domain.KeySpec, hash domain.KeyHash, hint string) pgx.StrictNamedArgs {
	return pgx.StrictNamedArgs{
		"tenant":     spec.Tenant,
		"id":         entityid.NewUUID(),
		"hash":       hash[:],
		"hint":       hint,
		"name":       spec.Name,
		"agent_id":   spec.AgentID,
		"user_id":    spec.UserID,
		"trusted":    spec.Trusted,
		"expires_at": pgtype.Timestamptz{Time: spec.ExpiresAt, Valid: !spec.ExpiresAt.IsZero()},
	}
}

func toKey(row pgx.CollectableRow) (domain.Key, error) {
	var (
		key       domain.Key
		id        uuid.UUID
		expiresAt pgtype.Timestamptz
	)
	err := row.Scan(&id, &key.Tenant, &key.Name, &key.AgentID, &key.UserID, &key.Trusted, &expiresAt, &key.Hint, &key.CreatedAt)
	key.ID, key.ExpiresAt, key.CreatedAt = keyEntity.Format(id), expiresAt.Time.UTC(), key.CreatedAt.UTC()
	return key, err
}

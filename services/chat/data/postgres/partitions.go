package postgres

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/google/uuid"

	"github.com/threadkeep/threadkeep/internal/postgres"
)

// partitions sees to it that a chat's partition exists before the chat does, so
// that no append ever finds it missing.
type partitions struct {
	db *postgres.DB
	// ensured is the last month that this process has seen to, counted from year 0.
	ensured atomic.Int64
}

func (p *partitions) ensureFor(ctx context.Context, chatID [16]byte) error {
	minted := mintedAt(chatID)
	month := int64(minted.Year())*12 + int64(minted.Month())
	if p.ensured.Load() == month {
		return nil
	}
	if _, err := p.db.Exec(ctx, `SELECT ensure_message_partition($1)`, minted); err != nil {
		return err
	}
	p.ensured.Store(month)
	return nil
}

// mintedAt returns the time inside a UUIDv7.
func mintedAt(id [16]byte) time.Time {
	return time.Unix(uuid.UUID(id).Time().UnixTime()).UTC()
}

// Upkeep makes the partitions that the next month needs, and deletes records that have done their job.
func (g *ChatGateway) Upkeep(ctx context.Context) error {
	_, err := g.db.Exec(ctx, `
		SELECT ensure_message_partition(now()), ensure_message_partition(now() + interval '1 month'),
		       drop_finished_records(), drop_retired_changes()`)
	return err
}

// CheckPartitions fails if this month or the next has no partition.
func (g *ChatGateway) CheckPartitions(ctx context.Context) error {
	const sql = `
		SELECT coalesce(string_agg(name, ' and '), '')
		FROM unnest(ARRAY[now(), now() + interval '1 month']) AS moment, to_char(moment, '"message_"YYYY_MM') AS name
		WHERE to_regclass(name) IS NULL`
	var missing string
	if err := g.db.QueryRow(ctx, sql).Scan(&missing); err != nil || missing == "" {
		return err
	}
	return fmt.Errorf("missing: %s", missing)
}

package chatsql

import (
	"context"
	"fmt"
	"sync/atomic"

	"github.com/threadkeep/threadkeep/internal/postgres"
)

// Partitions sees to it that a chat's partition exists before the chat does, so
// that no append ever finds it missing.
type Partitions struct {
	db *postgres.DB
	// ensured is the last month that this process has seen to, counted from year 0.
	ensured atomic.Int64
}

// NewPartitions returns a Partitions.
func NewPartitions(db *postgres.DB) *Partitions { return &Partitions{db: db} }

// EnsureFor makes a new chat's partition, if it is missing.
func (p *Partitions) EnsureFor(ctx context.Context, chatID [16]byte) error {
	minted := MintedAt(chatID)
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

// Upkeep makes the partitions that the next month needs, and deletes records that have done their job.
func (p *Partitions) Upkeep(ctx context.Context) error {
	_, err := p.db.Exec(ctx, `
		SELECT ensure_message_partition(now()), ensure_message_partition(now() + interval '1 month'),
		       drop_finished_records(), drop_retired_changes()`)
	return err
}

// Check fails if this month or the next has no partition.
func (p *Partitions) Check(ctx context.Context) error {
	const sql = `
		SELECT coalesce(string_agg(name, ' and '), '')
		FROM unnest(ARRAY[now(), now() + interval '1 month']) AS moment, to_char(moment, '"message_"YYYY_MM') AS name
		WHERE to_regclass(name) IS NULL`
	var missing string
	if err := p.db.QueryRow(ctx, sql).Scan(&missing); err != nil || missing == "" {
		return err
	}
	return fmt.Errorf("missing: %s", missing)
}

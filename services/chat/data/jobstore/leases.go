package jobstore

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/threadkeep/threadkeep/internal/postgres"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	"github.com/threadkeep/threadkeep/services/chat/data/chatsql"
	"github.com/threadkeep/threadkeep/services/chat/domain"
)

// LeaseGateway implements domain.ILeaseGateway.
type LeaseGateway struct{ db *postgres.DB }

// NewLeaseGateway returns a LeaseGateway.
func NewLeaseGateway(db *postgres.DB) *LeaseGateway { return &LeaseGateway{db: db} }

func leaseArgs(tenant access.Tenant, target domain.ChatTarget, lease domain.ChatLease) pgx.NamedArgs {
	args := chatsql.TargetArgs(tenant, target)
	args["purpose"], args["holder"], args["externalID"], args["ttl"] = lease.Purpose, lease.Holder, lease.ExternalID, lease.TTL
	args["traceID"] = lease.TraceID
	return args
}

// Acquire implements domain.ILeaseGateway.
func (g *LeaseGateway) Acquire(ctx context.Context, tenant access.Tenant, target domain.ChatTarget, lease domain.ChatLease) (domain.LeaseState, error) {
	// The chat's lock makes sure that a delete either cancels this lease or prevents it.
	const takeSQL = `
		INSERT INTO chat_lease AS l (tenant, chat_id, purpose, holder, external_id, expires_at, trace_id, after_seq)
		SELECT @tenant, c.id, @purpose, @holder, @externalID, now() + @ttl::interval, @traceID, c.last_seq
		FROM chat c WHERE ` + chatsql.TargetSQL + ` FOR NO KEY UPDATE
		ON CONFLICT (chat_id, purpose) DO UPDATE
			SET holder = excluded.holder, external_id = excluded.external_id, expires_at = excluded.expires_at,
			    trace_id = excluded.trace_id, after_seq = excluded.after_seq,
			    started_at = now(), watched = false, cancelled = l.cancelled AND l.holder = excluded.holder
			WHERE l.expires_at <= now() AND l.trace_id = '' OR l.holder = excluded.holder`
	const stateSQL = `
		SELECT l.holder = @holder, l.cancelled, l.external_id, l.expires_at <= now(), l.holder, l.trace_id, l.after_seq
		FROM chat_lease l, chat c
		WHERE l.tenant = @tenant AND l.chat_id = @chat AND l.purpose = @purpose AND ` + chatsql.TargetSQL
	var (
		state          domain.LeaseState
		found, expired bool
		lost           = domain.LostTurn{Tenant: tenant, Lease: lease}
	)
	args := leaseArgs(tenant, target, lease)
	batch := g.db.Batch(string(tenant))
	// The holder's first write flushes the lease too. If a crash comes sooner, its renewal tells it so.
	batch.Queue(chatsql.SkipFlushSQL)
	batch.Queue(takeSQL, args)
	batch.Queue(stateSQL, args).
		Query(postgres.Optional(&found, &state.Held, &state.Cancelled, &state.ExternalID, &expired, &lost.Lease.Holder, &lost.Lease.TraceID, &lost.AfterSeq))
	if err := batch.Send(ctx); err != nil {
		return state, err
	}
	if !found {
		return state, domain.ErrChatNotFound
	}
	if expired && !state.Held {
		lost.Lease.ExternalID, state.Lost = state.ExternalID, &lost
	}
	return state, nil
}

// LostTurns implements domain.ILeaseGateway.
func (g *LeaseGateway) LostTurns(ctx context.Context) ([]domain.LostTurn, error) {
	return postgres.Collect(ctx, g.db, postgres.NoTenant, func(row pgx.CollectableRow) (lost domain.LostTurn, err error) {
		var chatID [16]byte
		lease := &lost.Lease
		err = row.Scan(&lost.Tenant, &chatID, &lease.Purpose, &lease.Holder, &lease.ExternalID, &lease.TraceID, &lost.AfterSeq)
		lease.ChatID = chatsql.PublicID(chatsql.ChatEntity, chatID)
		return lost, err
	}, `SELECT tenant, chat_id, purpose, holder, external_id, trace_id, after_seq FROM lost_turns(100)`)
}

// Renew implements domain.ILeaseGateway.
func (g *LeaseGateway) Renew(ctx context.Context, tenant access.Tenant, lease domain.ChatLease) (domain.LeaseState, error) {
	const sql = `
		UPDATE chat_lease SET expires_at = now() + @ttl::interval
		WHERE tenant = @tenant AND chat_id = @chat AND purpose = @purpose AND holder = @holder
		RETURNING cancelled, external_id`
	var state domain.LeaseState
	batch := g.db.Batch(string(tenant))
	batch.Queue(chatsql.SkipFlushSQL)
	batch.Queue(sql, leaseArgs(tenant, domain.ChatTarget{ChatID: lease.ChatID}, lease)).Query(postgres.Optional(&state.Held, &state.Cancelled, &state.ExternalID))
	err := batch.Send(ctx)
	return state, err
}

// Release implements domain.ILeaseGateway.
func (g *LeaseGateway) Release(ctx context.Context, tenant access.Tenant, lease domain.ChatLease) error {
	batch := g.db.Batch(string(tenant))
	batch.Queue(`DELETE FROM chat_lease WHERE tenant = $4 AND chat_id = $1 AND purpose = $2 AND holder = $3`,
		chatsql.Key(chatsql.ChatEntity, lease.ChatID), lease.Purpose, lease.Holder, tenant)
	return batch.Send(ctx)
}

// Cancel implements domain.ILeaseGateway.
func (g *LeaseGateway) Cancel(ctx context.Context, tenant access.Tenant, target domain.ChatTarget, purpose string) (bool, error) {
	const sql = `
		WITH target AS (
			SELECT c.id FROM chat c WHERE ` + chatsql.TargetSQL + `
		), cancelled AS (
			UPDATE chat_lease SET cancelled = true
			WHERE tenant = @tenant AND chat_id = (SELECT id FROM target) AND purpose = @purpose AND expires_at > now()
			RETURNING true
		)
		SELECT EXISTS (SELECT FROM cancelled) FROM target`
	running, err := postgres.Collect(ctx, g.db, string(tenant), pgx.RowTo[bool], sql, leaseArgs(tenant, target, domain.ChatLease{Purpose: purpose}))
	if err != nil {
		return false, err
	}
	if len(running) == 0 {
		return false, domain.ErrChatNotFound
	}
	return running[0], nil
}

// AcquireJob implements domain.IJobLeaseGateway.
func (g *LeaseGateway) AcquireJob(ctx context.Context, lease domain.JobLease) (bool, error) {
	const sql = `
		INSERT INTO job_lease AS l (name, holder, expires_at) VALUES ($1, $2, now() + $3::interval)
		ON CONFLICT (name) DO UPDATE SET holder = excluded.holder, expires_at = excluded.expires_at
			WHERE l.expires_at <= now() OR l.holder = excluded.holder`
	taken, err := g.db.Exec(ctx, sql, lease.Name, lease.Holder, lease.TTL)
	return taken.RowsAffected() == 1, err
}

// ReleaseJob implements domain.IJobLeaseGateway.
func (g *LeaseGateway) ReleaseJob(ctx context.Context, lease domain.JobLease) error {
	_, err := g.db.Exec(ctx, `DELETE FROM job_lease WHERE name = $1 AND holder = $2`, lease.Name, lease.Holder)
	return err
}

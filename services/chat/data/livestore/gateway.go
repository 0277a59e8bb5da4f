// Package livestore keeps the steps of running turns in the chat database, and tells which watched chats have changed.
package livestore

import (
	"context"
	"encoding/json"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/threadkeep/threadkeep/internal/entityid"
	"github.com/threadkeep/threadkeep/internal/postgres"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	"github.com/threadkeep/threadkeep/services/chat/data/chatsql"
	"github.com/threadkeep/threadkeep/services/chat/domain"
)

const keyEntity entityid.Entity = "key"

const (
	stepPage = 500
	// turnLeaseSQL is the condition on chat_lease for the running turn of chat @chat.
	turnLeaseSQL = `tenant = @tenant AND chat_id = @chat AND purpose = 'turn' AND expires_at > now()`
)

// Gateway implements domain.ILiveGateway.
type Gateway struct{ db *postgres.DB }

// NewGateway returns a Gateway.
func NewGateway(db *postgres.DB) *Gateway { return &Gateway{db: db} }

// States implements domain.ILiveGateway.
func (g *Gateway) States(ctx context.Context, watches []domain.Watch) ([]domain.WatchState, error) {
	tenants, chats, keys := make([]string, len(watches)), make([][16]byte, len(watches)), make([]pgtype.UUID, len(watches))
	for i, watch := range watches {
		tenants[i], chats[i] = string(watch.Tenant), chatsql.Key(chatsql.ChatEntity, watch.ChatID)
		keys[i] = pgtype.UUID{Bytes: chatsql.Key(keyEntity, watch.KeyID), Valid: watch.KeyID != ""}
	}
	return postgres.Collect(ctx, g.db, postgres.NoTenant, pgx.RowToStructByPos[domain.WatchState],
		`SELECT * FROM watched_versions($1, $2, $3)`, tenants, chats, keys)
}

// AddSteps implements domain.ILiveGateway.
func (g *Gateway) AddSteps(ctx context.Context, tenant access.Tenant, in domain.NewSteps) (watched bool, err error) {
	const sql = `
		WITH turn AS MATERIALIZED (
			SELECT l.watched, c.last_seq, greatest(
				(extract(epoch FROM clock_timestamp()) * 1e6)::bigint,
				(SELECT max(number) FROM turn_step WHERE tenant = @tenant AND chat_id = @chat)) AS number
			FROM chat c, (SELECT watched FROM chat_lease WHERE ` + turnLeaseSQL + ` AND holder = @holder) l
			WHERE c.tenant = @tenant AND c.id = @chat
			FOR KEY SHARE OF c
		), added AS (
			INSERT INTO turn_step (tenant, chat_id, number, holder, after_seq, type, step)
			SELECT @tenant, @chat, turn.number + place, @holder, turn.last_seq, type, step::json
			FROM turn, unnest(@types::text[], @steps::text[]) WITH ORDINALITY AS new (type, step, place)
		)
		SELECT watched FROM turn`
	var types, steps []string
	for _, step := range in.Steps {
		encoded, err := json.Marshal(step)
		if err != nil {
			return false, err
		}
		types, steps = append(types, string(step.Type)), append(steps, string(encoded))
	}
	args := chatsql.ChatArgs(tenant, chatsql.Key(chatsql.ChatEntity, in.ChatID))
	args["holder"], args["types"], args["steps"] = in.Holder, types, steps
	batch := chatsql.Indexed(g.db, tenant)
	batch.Queue(chatsql.SkipFlushSQL)
	batch.Queue(sql, args).Query(postgres.ForEach(func() {}, &watched))
	err = batch.Send(ctx)
	return watched, err
}

// Steps implements domain.ILiveGateway.
func (g *Gateway) Steps(ctx context.Context, tenant access.Tenant, query domain.StepQuery) (domain.StepPage, error) {
	const (
		// A newcomer starts after the last step of any turn that is over.
		startSQL = `
			WITH watched AS (
				UPDATE chat_lease SET watched = true WHERE ` + turnLeaseSQL + ` AND NOT watched
			), running AS (
				SELECT holder, expires_at FROM chat_lease WHERE ` + turnLeaseSQL + `
			), start AS MATERIALIZED (
				SELECT coalesce(NULLIF(@after::bigint, 0), (
					SELECT max(number) FROM turn_step
					WHERE tenant = @tenant AND chat_id = @chat AND (type = 'end' OR holder IS DISTINCT FROM (SELECT holder FROM running))
				), 1) AS number
			)
			SELECT start.number, (SELECT expires_at FROM running), (
				SELECT json_agg(json_build_object('Number', s.number, 'AfterSeq', s.after_seq, 'Step', s.step))
				FROM (SELECT * FROM turn_step WHERE tenant = @tenant AND chat_id = @chat AND number > start.number ORDER BY number LIMIT @limit) s)
			FROM start`
	)
	var (
		page     domain.StepPage
		leaseEnd pgtype.Timestamptz
	)
	args := chatsql.ChatArgs(tenant, chatsql.Key(chatsql.ChatEntity, query.ChatID))
	args["after"], args["limit"] = query.After, stepPage
	batch := chatsql.Indexed(g.db, tenant)
	batch.Queue(chatsql.SkipFlushSQL)
	batch.Queue(startSQL, args).Query(postgres.ForEach(func() {}, &page.After, &leaseEnd, &page.Steps))
	err := batch.Send(ctx)
	page.LeaseEnd, page.More = leaseEnd.Time, len(page.Steps) == stepPage
	return page, err
}

// DropFinishedSteps implements domain.ILiveGateway.
func (g *Gateway) DropFinishedSteps(ctx context.Context) error {
	_, err := g.db.Exec(ctx, `SELECT drop_finished_steps('5 seconds')`)
	return err
}

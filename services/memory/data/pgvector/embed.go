package pgvector

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/threadkeep/threadkeep/internal/postgres"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	"github.com/threadkeep/threadkeep/services/memory/data/embedding"
	"github.com/threadkeep/threadkeep/services/memory/domain"
)

const (
	// embedLease is how long a source that a dead worker claimed waits for another.
	embedLease = 15 * time.Second
	// A claim covers one request to a remote model, or about a quarter of a second of a local one.
	claimPassages   = 32
	localClaimBytes = 6 << 10
	// retryPassages is how many passages of a source that has failed are tried, each in its own request.
	retryPassages = 8
	// releaseTimeout bounds handing a claim back, which also happens during shutdown.
	releaseTimeout = 3 * time.Second
)

// skipFlushSQL is for claims. One that a crash loses, or fails to end, only changes when its source is next tried.
const skipFlushSQL = `SELECT set_config('synchronous_commit', 'off', true)`

// errSourceUnseen means that a claimed source has been deleted since, or that Citus has committed its
// place in the backlog a moment before its rows. It must keep that place.
var errSourceUnseen = errors.New("the source is not in the index")

// embeddingClaim is a source whose next passages this worker embeds.
type embeddingClaim struct {
	Tenant    access.Tenant
	Scope     int64
	Source    string
	Attempts  int
	ClaimedAt time.Time
}

// waitingPassage is a passage that is stored without a vector.
type waitingPassage struct {
	Ordinal, Part int32
	Text          string
	vector        []float32
}

// EmbedNext gives vectors to a few passages of the source whose turn it is, newest first.
func (g *Gateway) EmbedNext(ctx context.Context, generation domain.Generation) (found bool, err error) {
	var claims []embeddingClaim
	batch := g.db.Batch(postgres.NoTenant)
	batch.Queue(skipFlushSQL)
	batch.Queue(`SELECT * FROM claim_embedding($1, $2)`, generation.ID, embedLease).Query(postgres.Into(&claims, pgx.RowToStructByPos[embeddingClaim]))
	if err := batch.Send(ctx); err != nil || len(claims) == 0 {
		return false, err
	}
	claim := claims[0]
	passages, all, err := g.nextPassages(ctx, generation, claim)
	if err == nil {
		passages, err = g.embed(ctx, generation, passages, claim.Attempts > 0)
		if err == nil || len(passages) > 0 {
			err = errors.Join(err, g.storeVectors(ctx, generation, claim, passages))
		}
	}
	released := g.release(ctx, claim, all, err)
	if errors.Is(err, errSourceUnseen) {
		err = nil
	}
	if err := errors.Join(err, released); err != nil {
		return true, fmt.Errorf("embed %s of tenant %s: %w", claim.Source, claim.Tenant, err)
	}
	return true, nil
}

// nextPassages also reports whether those are all that wait.
func (g *Gateway) nextPassages(ctx context.Context, generation domain.Generation, claim embeddingClaim) (passages []waitingPassage, all bool, err error) {
	const sql = `
		SELECT ordinal, part, text FROM passage
		WHERE tenant = $1 AND waiting_source = $2 AND scope = $3
		ORDER BY part, ordinal DESC
		LIMIT $4`
	limit, budget := claimPassages, math.MaxInt
	if claim.Attempts > 0 {
		limit = retryPassages
	}
	if generation.Model.Provider == embedding.ProviderLocal {
		budget = localClaimBytes
	}
	var row waitingPassage
	batch := g.batch(claim.Tenant)
	batch.Queue(sql, claim.Tenant, claim.Source, claim.Scope, limit).Query(postgres.ForEach(func() {
		if budget > 0 {
			passages, budget = append(passages, row), budget-len(row.Text)
		}
	}, &row.Ordinal, &row.Part, &row.Text))
	err = batch.Send(ctx)
	return passages, len(passages) < limit && budget > 0, err
}

// embed returns the passages that got a vector. Sent apart, a text that the model refuses holds back no other.
func (g *Gateway) embed(ctx context.Context, generation domain.Generation, passages []waitingPassage, apart bool) ([]waitingPassage, error) {
	embedder, err := g.embedders.For(ctx, generation.Model)
	if err != nil {
		return nil, fmt.Errorf("open the embedder: %w", err)
	}
	size := claimPassages
	if apart {
		size = 1
	}
	var requests sync.WaitGroup
	failures := make([]error, len(passages))
	for first := 0; first < len(passages); first += size {
		requests.Go(func() { failures[first] = embedPassages(ctx, embedder, passages[first:min(first+size, len(passages))]) })
	}
	requests.Wait()
	return slices.DeleteFunc(passages, func(p waitingPassage) bool { return p.vector == nil }), errors.Join(failures...)
}

func embedPassages(ctx context.Context, embedder embedding.Embedder, passages []waitingPassage) error {
	texts := make([]string, len(passages))
	for i := range passages {
		texts[i] = passages[i].Text
	}
	vectors, err := embedder.EmbedDocuments(ctx, texts)
	for i, vector := range vectors {
		passages[i].vector = vector
	}
	return err
}

// storeVectors skips the passages that were removed meanwhile, or that another worker has embedded.
func (g *Gateway) storeVectors(ctx context.Context, generation domain.Generation, claim embeddingClaim, passages []waitingPassage) error {
	const (
		lockSQL = `
			SELECT agent_key, user_key, next_ordinal FROM scope
			WHERE generation = $1 AND tenant = $2
			  AND (agent_key, user_key) = (SELECT agent_key, user_key FROM source WHERE generation = $1 AND tenant = $2 AND id = $3)
			FOR UPDATE`
		// The vector travels as a binary array, so that neither side prints or parses a number.
		vectorSQL = `
			UPDATE passage SET embedding = $5::real[]::halfvec, waiting_source = NULL
			WHERE tenant = $1 AND scope = $2 AND ordinal = $3 AND part = $4 AND embedding IS NULL
			RETURNING true`
		signsSQL = `UPDATE page SET signs = signs || $4 WHERE tenant = $1 AND scope = $2 AND number = $3`
	)
	if len(passages) > 0 {
		if err := g.fixDimensions(ctx, generation, len(passages[0].vector)); err != nil {
			return err
		}
	}
	return g.db.InTx(ctx, string(claim.Tenant), func(tx pgx.Tx) error {
		var (
			w               = &writer{tx: tx, tenant: claim.Tenant, generation: generation.ID}
			vectors, others pgx.Batch
			o               owner
			next            int32
			locked, stored  bool
			signs           = map[int32][]byte{}
		)
		w.queueGenerationLock(&vectors)
		vectors.Queue(lockSQL, generation.ID, claim.Tenant, claim.Source).Query(postgres.Optional(&locked, &o.agent, &o.user, &next))
		for _, p := range passages {
			vectors.Queue(vectorSQL, claim.Tenant, claim.Scope, p.Ordinal, p.Part, p.vector).Query(postgres.ForEach(func() {
				signs[p.Ordinal/pageSize] = appendSigns(signs[p.Ordinal/pageSize], p.Ordinal, p.vector)
			}, &stored))
		}
		if err := tx.SendBatch(ctx, &vectors).Close(); err != nil {
			return err
		}
		if !locked {
			return errSourceUnseen
		}
		for _, number := range slices.Sorted(maps.Keys(signs)) {
			others.Queue(signsSQL, claim.Tenant, claim.Scope, number, signs[number])
		}
		w.queueBacklogExit(&others, claim.Scope, claim.Source)
		w.queueFirstWaiting(&others, o, claim.Scope, next)
		return tx.SendBatch(ctx, &others).Close()
	})
}

// release ends the claim. After a failure the source is due again with a delay that doubles up to
// half a minute. If the claim covered all that waited, what waits now has come since.
func (g *Gateway) release(ctx context.Context, claim embeddingClaim, all bool, failure error) error {
	const sql = `
		UPDATE embedding_backlog SET
			claimed  = false,
			attempts = CASE WHEN $4 THEN attempts + 1 ELSE 0 END,
			due_at   = now() + interval '1 second' * CASE WHEN $4 THEN least(30, 0.5 * 2 ^ least(attempts, 10)) ELSE 0 END,
			since    = CASE WHEN $5 THEN greatest(since, $6) ELSE since END
		WHERE tenant = $1 AND scope = $2 AND source = $3`
	failed := failure != nil && ctx.Err() == nil
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), releaseTimeout)
	defer cancel()
	batch := g.batch(claim.Tenant)
	batch.Queue(skipFlushSQL)
	batch.Queue(sql, claim.Tenant, claim.Scope, claim.Source, failed, all && failure == nil, claim.ClaimedAt)
	return batch.Send(ctx)
}

// failedAfter is how many failures in a row make a source count as failed.
const failedAfter = 3

// EmbeddingBacklog counts the sources that have passages without a vector.
func (g *Gateway) EmbeddingBacklog(ctx context.Context, scope domain.OwnerFilter, generation domain.Generation) (domain.Backlog, error) {
	const countsSQL = `
		SELECT count(*), count(*) FILTER (WHERE attempts >= %d), coalesce(now() - min(since), '0')
		FROM embedding_backlog
		WHERE tenant = $2 AND scope = ANY (ARRAY(SELECT id FROM (%s) AS covered WHERE first_waiting IS NOT NULL))`
	scopes, args := covered(`id, first_waiting`, scope, generation)
	sql := fmt.Sprintf(countsSQL, failedAfter, scopes)
	if scope.Tenant == "" {
		sql, args = `SELECT * FROM total_embedding_backlog($1, $2)`, []any{generation.ID, failedAfter}
	}
	var backlog domain.Backlog
	batch := g.batch(scope.Tenant)
	batch.Queue(sql, args...).QueryRow(func(row pgx.Row) error {
		return row.Scan(&backlog.Pending, &backlog.Failed, &backlog.Oldest)
	})
	if err := batch.Send(ctx); err != nil {
		return domain.Backlog{}, fmt.Errorf("count the embedding backlog: %w", err)
	}
	return backlog, nil
}

// queueBacklog enters a source whose new documents need vectors. Its priority is the number of their
// passages, plus the scope's other waiting sources, so that no user's flood holds up another's line.
func (w *writer) queueBacklog(batch *pgx.Batch, scope int64, source string, documents []document) {
	const sql = `
		INSERT INTO embedding_backlog AS b (tenant, generation, scope, source, priority)
		SELECT $1, $2, $3, $4, $5 + count(*)
		FROM (SELECT FROM embedding_backlog WHERE tenant = $1 AND scope = $3 AND source <> $4 LIMIT 100) AS others
		ON CONFLICT (tenant, scope, source) DO UPDATE
		SET priority = least(b.priority, excluded.priority),
		    due_at   = CASE WHEN b.claimed THEN b.due_at ELSE least(b.due_at, now()) END`
	passages := 0
	for i := range documents {
		passages += len(documents[i].passages)
	}
	if passages > 0 {
		batch.Queue(sql, w.tenant, w.generation, scope, source, passages)
	}
}

// queueBacklogExit takes a source off the backlog if none of its passages waits any more.
func (w *writer) queueBacklogExit(batch *pgx.Batch, scope int64, source string) {
	const sql = `
		DELETE FROM embedding_backlog
		WHERE tenant = $1 AND scope = $2 AND source = $3
		  AND (SELECT part FROM passage WHERE tenant = $1 AND waiting_source = $3 AND scope = $2 ORDER BY part LIMIT 1) IS NULL`
	batch.Queue(sql, w.tenant, scope, source)
}

// queueFirstWaiting updates the scope's first_waiting. New passages, if any, start at the ordinal.
func (w *writer) queueFirstWaiting(batch *pgx.Batch, o owner, scope int64, ordinal int32) {
	const sql = `
		UPDATE scope
		SET first_waiting = CASE WHEN backlog.waiting THEN least(first_waiting, $5) END
		FROM (SELECT count(*) > 0 AS waiting FROM (SELECT 1 FROM embedding_backlog WHERE tenant = $2 AND scope = $6 LIMIT 1) AS first) AS backlog
		WHERE generation = $1 AND tenant = $2 AND agent_key = $3 AND user_key = $4`
	batch.Queue(sql, w.generation, w.tenant, o.agent, o.user, ordinal, scope)
}

package pgvector_test

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/internal/postgres"
	"github.com/threadkeep/threadkeep/migrations"
	"github.com/threadkeep/threadkeep/services/memory/data/embedding"
	"github.com/threadkeep/threadkeep/services/memory/data/pgvector"
	"github.com/threadkeep/threadkeep/services/memory/domain"
	"github.com/threadkeep/threadkeep/test/conformance/memoryindex"
	"github.com/threadkeep/threadkeep/test/testenv"
)

func TestConformance(t *testing.T) {
	t.Parallel()
	memoryindex.Run(t, func(t *testing.T) (domain.IMemoryGateway, domain.Generation) {
		f := newFixture(t, realModel(t))
		return f.gateway, f.generation
	})
}

var model struct {
	once     sync.Once
	embedder embedding.Embedder
	err      error
}

func realModel(t *testing.T) embedding.Embedder {
	t.Helper()
	settings := embedding.Settings{Model: embedding.MiniLMInt8, RuntimeLibrary: testenv.ONNXRuntime(t)}
	model.once.Do(func() { model.embedder, model.err = embedding.Open(context.Background(), settings) })
	require.NoError(t, model.err)
	return model.embedder
}

// only serves one embedder for every model.
type only struct{ embedder embedding.Embedder }

func (o only) For(context.Context, domain.Model) (embedding.Embedder, error) { return o.embedder, nil }

const tenant = "acme"

// patient keeps a busy machine from degrading a search.
var patient = pgvector.WithQueryTimeout(time.Minute)

var (
	ada   = domain.OwnerFilter{Tenant: tenant, AgentID: "support", UserID: "ada"}
	epoch = time.Date(2025, time.June, 2, 8, 0, 0, 0, time.UTC)
)

type fixture struct {
	t          *testing.T
	database   testenv.Database
	db         *postgres.DB
	embedder   embedding.Embedder
	gateway    *pgvector.Gateway
	generation domain.Generation
}

func newFixture(t *testing.T, embedder embedding.Embedder) *fixture {
	t.Helper()
	return fixtureOn(t, testenv.MemoryDatabase(t), embedder)
}

func fixtureOn(t *testing.T, database testenv.Database, embedder embedding.Embedder, tracers ...pgx.QueryTracer) *fixture {
	t.Helper()
	f := &fixture{t: t, database: database, embedder: embedder, generation: domain.Generation{ID: "generation-1"}}
	var err error
	f.db, err = postgres.Open(f.database.URL, migrations.Memory, tracers...)
	require.NoError(t, err)
	t.Cleanup(f.db.Close)
	f.gateway = pgvector.New(f.db, only{embedder}, patient)
	require.NoError(t, f.gateway.Prepare(t.Context(), f.generation))
	return f
}

// opening is the first change of a chat, whose messages have the ids "<chat>/<seq>".
func opening(scope domain.OwnerFilter, chat string, texts ...string) domain.Change {
	change := domain.Change{
		Source: domain.Source{ID: chat, Kind: domain.KindMessage, AgentID: scope.AgentID, UserID: scope.UserID},
	}
	return following(change, texts...)
}

// following is the change that comes after another, and appends the texts.
func following(previous domain.Change, texts ...string) domain.Change {
	change := domain.Change{Source: previous.Source, From: previous.To, To: previous.To}
	change.To.Revision++
	for _, text := range texts {
		change.To.Seq++
		change.Added = append(change.Added, domain.Item{
			Kind: domain.KindMessage, ID: fmt.Sprintf("%s/%d", change.Source.ID, change.To.Seq), Text: text,
			ChatID: change.Source.ID, Seq: change.To.Seq, Role: "user", CreatedAt: epoch,
		})
	}
	return change
}

func (f *fixture) apply(changes ...domain.Change) {
	f.t.Helper()
	f.store(changes...)
	memoryindex.EmbedAll(f.t, f.gateway, f.generation)
}

// store leaves the passages without vectors.
func (f *fixture) store(changes ...domain.Change) {
	f.t.Helper()
	stale, err := f.gateway.Apply(f.t.Context(), tenant, f.generation, changes)
	require.NoError(f.t, err)
	require.Empty(f.t, stale)
}

func (f *fixture) search(scope domain.OwnerFilter, query domain.Query) domain.Matches {
	f.t.Helper()
	query.Limit, query.Now = 10, epoch
	matches, err := f.gateway.Search(f.t.Context(), scope, f.generation, query)
	require.NoError(f.t, err)
	return matches
}

// owner connects as the tables' owner, who sees every tenant's rows.
func (f *fixture) owner() *pgx.Conn {
	f.t.Helper()
	conn, err := pgx.Connect(f.t.Context(), f.database.MigrateURL)
	require.NoError(f.t, err)
	f.t.Cleanup(func() { require.NoError(f.t, conn.Close(context.Background())) })
	_, err = conn.Exec(f.t.Context(), `SET search_path = threadkeep_memory, public`)
	require.NoError(f.t, err)
	return conn
}

type querier interface {
	QueryRow(ctx context.Context, sql string, args ...any) pgx.Row
}

func (f *fixture) number(db querier, sql string) (n int) {
	f.t.Helper()
	require.NoError(f.t, db.QueryRow(f.t.Context(), sql).Scan(&n))
	return n
}

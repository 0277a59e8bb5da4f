package pgvector_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/threadkeep/threadkeep/migrations"
	"github.com/threadkeep/threadkeep/services/memory/data/embedding"
	"github.com/threadkeep/threadkeep/services/memory/data/pgvector"
	"github.com/threadkeep/threadkeep/services/memory/domain"
	"github.com/threadkeep/threadkeep/test/testenv"
)

var scopeTables = []string{"scope", "item", "passage", "page", "posting"}

func TestAQueryThatForgetsItsTenantFilterSeesNoOtherTenant(t *testing.T) {
	t.Parallel()
	f := newFixture(t, realModel(t))
	f.apply(opening(ada, "chat", "The launch date is secret."))
	require.NoError(t, f.db.CheckRowSecurity(t.Context()))

	for _, table := range append([]string{"source"}, scopeTables...) {
		sql := `SELECT count(*) FROM ` + table
		require.Zero(t, f.number(f.db, sql), "%s with no tenant", table)
		for name, sees := range map[string]bool{tenant: true, "rival": false} {
			require.NoError(t, f.db.InTx(t.Context(), name, func(tx pgx.Tx) error {
				f.number(tx, `SELECT 0 FROM begin_index_work()`)
				require.Equal(t, sees, f.number(tx, sql) > 0, "%s as %s", table, name)
				return nil
			}))
		}
	}
}

func TestEachVectorRecordsItsModel(t *testing.T) {
	t.Parallel()
	f := newFixture(t, realModel(t))
	f.apply(opening(ada, "chat", "Short.", strings.Repeat("A sentence that goes on for a while. ", 40)))

	rows, _ := f.owner().Query(t.Context(), `SELECT model FROM passage`)
	models, err := pgx.CollectRows(rows, pgx.RowTo[string])
	require.NoError(t, err)
	require.Greater(t, len(models), 2)
	require.Subset(t, []string{realModel(t).Model()}, models)
}

func TestDeletingAUsersLastChatLeavesOnlyATombstone(t *testing.T) {
	t.Parallel()
	f := newFixture(t, remember(t))
	chat := opening(ada, "chat", append(chatter()[:100], " ", strings.Repeat("A long story. ", 200))...)
	f.apply(chat)
	gone := following(chat)
	gone.Gone = true
	f.apply(gone)

	owner := f.owner()
	for _, table := range scopeTables {
		require.Zero(t, f.number(owner, `SELECT count(*) FROM `+table), table)
	}
	require.Equal(t, 1, f.number(owner, `SELECT count(*) FROM source WHERE agent_key IS NULL AND user_key IS NULL`))
}

func TestDroppingAGenerationLeavesNoRowsAndCannotBeUndone(t *testing.T) {
	t.Parallel()
	f := newFixture(t, remember(t))
	// Blank messages carry the ordinals past what one step of the purge deletes.
	texts := append(append([]string{"First."}, make([]string, 9000)...), "Last.")
	f.apply(opening(ada, "chat", texts...))

	owner := f.owner()
	require.Zero(t, f.number(f.db, `SELECT purge_generation('`+f.generation.ID+`')::integer`), "a live generation is safe")
	require.Equal(t, len(texts), f.number(owner, `SELECT count(*) FROM item`))

	require.NoError(t, f.gateway.Drop(t.Context(), f.generation))
	for _, table := range append([]string{"source"}, scopeTables...) {
		require.Zero(t, f.number(owner, `SELECT count(*) FROM `+table), table)
	}
	require.NoError(t, f.gateway.Prepare(t.Context(), f.generation))
	_, err := f.gateway.Apply(t.Context(), tenant, f.generation, []domain.Change{opening(ada, "late", "Too late.")})
	require.ErrorIs(t, err, domain.ErrNoGeneration)
}

// resized is a real model whose vectors are cut short or padded with zeros.
type resized struct {
	embedding.Embedder

	dimensions int
}

func (r resized) fit(vector []float32) []float32 {
	fitted := make([]float32, r.dimensions)
	copy(fitted, vector)
	return fitted
}

func (r resized) EmbedQuery(ctx context.Context, text string) ([]float32, error) {
	vector, err := r.Embedder.EmbedQuery(ctx, text)
	return r.fit(vector), err
}

func (r resized) EmbedDocuments(ctx context.Context, texts []string) ([][]float32, error) {
	vectors, err := r.Embedder.EmbedDocuments(ctx, texts)
	for i := range vectors {
		vectors[i] = r.fit(vectors[i])
	}
	return vectors, err
}

func TestEachGenerationHasItsOwnDimensionAndKeepsIt(t *testing.T) {
	t.Parallel()
	f := newFixture(t, realModel(t))
	// One size is no multiple of 8, and one is too large for a Postgres page.
	for _, dimensions := range []int{301, 768, 4096} {
		f.generation.ID = fmt.Sprint("generation-", dimensions)
		f.gateway = pgvector.New(f.db, only{resized{realModel(t), dimensions}}, patient)
		require.NoError(t, f.gateway.Prepare(t.Context(), f.generation))
		chat := opening(ada, "chat", "The invoice is late.", "My puppy chewed through the sofa.", "Goodbye.")
		f.apply(chat)
		removal := following(chat)
		removal.Removed = []string{"chat/1"}
		f.apply(removal)
		require.Equal(t, "chat/2", idsOf(f.search(ada, domain.Query{Text: "dog destroyed furniture"}))[0])
	}

	f.store(opening(ada, "other", "Hello."))
	_, err := pgvector.New(f.db, only{realModel(t)}).EmbedNext(t.Context(), f.generation)
	require.ErrorContains(t, err, "384 dimensions, and the index holds 4096")
}

type unavailable struct{}

var errNoModel = errors.New("no model")

func (unavailable) For(context.Context, domain.Model) (embedding.Embedder, error) {
	return nil, errNoModel
}

func TestAFailingEmbedderHoldsBackNoDeleteInTheSameCall(t *testing.T) {
	t.Parallel()
	f := newFixture(t, realModel(t))
	chat := opening(ada, "chat", "Forget this.")
	f.apply(chat)
	gone := following(chat)
	gone.Gone = true

	_, err := pgvector.New(f.db, unavailable{}).Apply(t.Context(), tenant, f.generation, []domain.Change{opening(ada, "new", "Hello."), gone})
	require.ErrorIs(t, err, errNoModel)

	cursors, err := f.gateway.Cursors(t.Context(), tenant, f.generation, []string{"chat", "new"})
	require.NoError(t, err)
	require.Equal(t, map[string]domain.Cursor{"chat": gone.To}, cursors)
}

func TestWritersThatCrossTheSameScopesNeitherDeadlockNorLoseAnItem(t *testing.T) {
	t.Parallel()
	f := newFixture(t, realModel(t))
	const writers, rounds, users = 4, 6, 3
	var group errgroup.Group
	for writer := range writers {
		group.Go(func() error {
			changes := make([]domain.Change, users)
			for i := range changes {
				// Each writer meets the users in another order.
				user := fmt.Sprint("user-", (i+writer)%users)
				changes[i] = opening(domain.OwnerFilter{AgentID: "support", UserID: user}, fmt.Sprint(user, "-", writer), "hello")
			}
			for round := range rounds {
				if stale, err := f.gateway.Apply(t.Context(), tenant, f.generation, changes); err != nil || len(stale) > 0 {
					return errors.Join(err, fmt.Errorf("stale: %v", stale))
				}
				for i, done := range changes {
					if changes[i] = following(done, "hello"); round%2 == 0 {
						changes[i].Removed = []string{done.Added[0].ID}
					}
				}
			}
			return nil
		})
	}
	require.NoError(t, group.Wait())

	const left = writers * users * rounds / 2
	counts, err := f.gateway.Count(t.Context(), domain.OwnerFilter{Tenant: tenant}, f.generation)
	require.NoError(t, err)
	require.EqualValues(t, left, counts.Messages)
	owner := f.owner()
	require.Equal(t, left, f.number(owner, `SELECT count(*) FROM passage`))
	require.Equal(t, left, f.number(owner, `SELECT sum(length(entries)) / 2 FROM posting`))
	require.Equal(t, left, f.number(owner, `SELECT sum(length(entries)) / 31 FROM page`))
}

func TestTheInstalledExtensionIsRecentEnough(t *testing.T) {
	t.Parallel()
	require.NoError(t, newFixture(t, nil).gateway.CheckExtension(t.Context()))
}

func TestTallyNoticesLostRowsAndAResetMendsThem(t *testing.T) {
	t.Parallel()
	f := newFixture(t, realModel(t))
	chat := opening(ada, "chat", "Apples.", "Pears.", "Plums.", " ")
	f.apply(chat, opening(ada, "other", "Bananas."))
	tally := func() map[string]int64 {
		tally, err := f.gateway.Tally(t.Context(), tenant, f.generation, []string{"chat", "unknown"})
		require.NoError(t, err)
		return tally
	}
	require.Equal(t, map[string]int64{"chat": 4}, tally())

	owner := f.owner()
	_, err := owner.Exec(t.Context(), `DELETE FROM passage WHERE text = 'Apples.'; DELETE FROM item WHERE id IN ('chat/2', 'chat/4')`)
	require.NoError(t, err)
	require.Equal(t, map[string]int64{"chat": 1}, tally())
	require.Equal(t, "chat/3", idsOf(f.search(ada, domain.Query{Text: "plums"}))[0])

	f.apply(domain.Change{Source: domain.Source{ID: "chat"}, From: chat.To, Reset: true})
	for _, sql := range []string{
		`SELECT messages FROM scope`, `SELECT count(*) FROM passage`, `SELECT count(*) FROM posting`, `SELECT length(entries) / 31 FROM page`,
	} {
		require.Equal(t, 1, f.number(owner, sql), "only the other chat is left: %s", sql)
	}
	f.apply(chat)
	require.Equal(t, map[string]int64{"chat": 4}, tally())
}

func TestTheSchemaSitsBesideAnotherApplicationsTables(t *testing.T) {
	t.Parallel()
	database := testenv.EmptyDatabase(t)
	admin, err := pgx.Connect(t.Context(), testenv.SuperuserURL(t, database))
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, admin.Close(context.Background())) })
	// Two of these have the names of tables of ours.
	_, err = admin.Exec(t.Context(), `
		CREATE TABLE lightrag_vdb_chunks AS SELECT '[1,2,3]'::vector AS content_vector;
		CREATE TABLE schema_migrations AS SELECT 77 AS version;
		CREATE TABLE item AS SELECT 'theirs' AS id`)
	require.NoError(t, err)

	require.NoError(t, migrations.Memory.Migrate(t.Context(), database.MigrateURL, database.URL))
	f := fixtureOn(t, database, realModel(t))
	f.apply(opening(ada, "chat", "The invoice is late."))
	require.Equal(t, []string{"chat/1"}, idsOf(f.search(ada, domain.Query{Text: "invoice"})))

	require.Equal(t, 3, f.number(admin, `SELECT count(*) FROM pg_class WHERE relnamespace = 'public'::regnamespace`))
	require.Equal(t, 77, f.number(admin, `SELECT sum(version) FROM schema_migrations`))
	require.Equal(t, 1, f.number(admin, `SELECT count(*) FROM item`))
}

func TestPgvectorMayBeInAnotherSchema(t *testing.T) {
	t.Parallel()
	database := testenv.EmptyDatabase(t)
	administrator, err := pgx.Connect(t.Context(), testenv.SuperuserURL(t, database))
	require.NoError(t, err)
	defer administrator.Close(t.Context())
	_, err = administrator.Exec(t.Context(), `CREATE SCHEMA extensions; GRANT USAGE ON SCHEMA extensions TO PUBLIC; ALTER EXTENSION vector SET SCHEMA extensions`)
	require.NoError(t, err)
	require.NoError(t, migrations.Memory.Migrate(t.Context(), database.MigrateURL, database.URL))

	pooled := testenv.Database{URL: testenv.PgBouncer(t, "transaction", database.URL)}
	for chat, reached := range map[string]testenv.Database{"direct": database, "pooled": pooled} {
		f := fixtureOn(t, reached, realModel(t))
		scope := domain.OwnerFilter{Tenant: tenant, AgentID: "support", UserID: chat}
		f.apply(opening(scope, chat, "The invoice is overdue.", "My puppy chews shoes."))
		require.Equal(t, chat+"/2", f.search(scope, domain.Query{Text: "dog"}).Hits[0].ID)
		require.NoError(t, f.gateway.CheckExtension(t.Context()))
	}

	_, err = administrator.Exec(t.Context(), `REVOKE USAGE ON SCHEMA extensions FROM PUBLIC`)
	require.NoError(t, err)
	require.ErrorContains(t, fixtureOn(t, database, realModel(t)).gateway.CheckExtension(t.Context()), "may not use the schema extensions")
}

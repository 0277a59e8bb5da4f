package postgres_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	database "github.com/threadkeep/threadkeep/internal/postgres"
	"github.com/threadkeep/threadkeep/migrations"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	"github.com/threadkeep/threadkeep/services/fact/data/postgres"
	"github.com/threadkeep/threadkeep/services/fact/domain"
	"github.com/threadkeep/threadkeep/test/testenv"
)

func open(t *testing.T, url string) *database.DB {
	t.Helper()
	db, err := database.Open(url, migrations.Chat)
	require.NoError(t, err)
	t.Cleanup(db.Close)
	return db
}

func TestWorkDoesNotGrowWithTheBankOrTheTenant(t *testing.T) {
	t.Parallel()
	const (
		bulk         = 3000
		mostRowsRead = 300
	)
	// One connection, so that its plans and its counters are the only ones.
	ctx, stored := t.Context(), testenv.ChatDatabase(t)
	db := open(t, stored.URL+"&pool_max_conns=1")
	facts, place := postgres.NewFactGateway(db), domain.BankOwner{AgentID: "support", UserID: "ann"}
	known := activeFact(place, domain.KindFact, "known")
	put(t, facts, tenant, known)

	operations := map[string]func() error{
		"brief": func() error {
			_, err := facts.BlockFacts(ctx, tenant, domain.BlockQuery{
				Owner: access.Owner(place), Standing: 50, FactIDs: []string{known.ID}, Messages: []domain.MessageAt{{Seq: 1}},
			})
			return err
		},
		"write and delete": func() error {
			fact := activeFact(place, domain.KindFact, "new")
			fact.Key, fact.Sources, fact.Identity = "k", []domain.SourceMessage{{Seq: 1}}, domain.Digest{1}
			require.NoError(t, facts.Revise(ctx, tenant, domain.BankQuery{Owner: place, Facts: []domain.Fact{fact}, Similar: true}, func(bank *domain.LockedBank) error {
				bank.Put(fact)
				return nil
			}))
			return facts.Delete(ctx, tenant, fact, nil)
		},
		"get": func() error {
			_, err := facts.Get(ctx, tenant, known.ID)
			return err
		},
		"list a bank": func() error {
			_, err := facts.List(ctx, tenant, domain.Query{AgentID: place.AgentID, UserID: place.UserID, Status: domain.Active, Limit: 50})
			return err
		},
	}
	// Postgres settles on a cached plan after five runs.
	for name, operation := range operations {
		for range 7 {
			require.NoError(t, operation(), name)
		}
	}
	many := make([]domain.Fact, bulk)
	for i := range many {
		many[i] = activeFact(place, domain.Kinds()[i%4], fmt.Sprint("fact ", i))
		many[i].Key, many[i].Sources = fmt.Sprint(i), []domain.SourceMessage{{Seq: int64(i + 2)}}
	}
	put(t, facts, tenant, many...)
	batch := db.Batch(tenant)
	batch.Queue(`INSERT INTO bank (tenant, id, agent_id, user_id) SELECT $1, gen_random_uuid(), 'support', n FROM generate_series(1, $2::int) n`, tenant, bulk)
	require.NoError(t, batch.Send(ctx))

	rowsRead := func() (n int64) {
		_, err := db.Exec(ctx, `SELECT pg_stat_force_next_flush()`)
		require.NoError(t, err)
		require.NoError(t, db.QueryRow(ctx, `
			SELECT (SELECT sum(seq_tup_read) FROM pg_stat_user_tables) + (SELECT sum(idx_tup_read) FROM pg_stat_user_indexes)`).Scan(&n))
		return n
	}
	for _, statistics := range []string{"stale", "fresh"} {
		for name, operation := range operations {
			before := rowsRead()
			require.NoError(t, operation(), name)
			if n := rowsRead() - before; n > mostRowsRead {
				t.Errorf("%s read %d rows with %s statistics", name, n, statistics)
			}
		}
		owner, err := pgx.Connect(ctx, stored.MigrateURL)
		require.NoError(t, err)
		_, err = owner.Exec(ctx, `ANALYZE threadkeep_chat.bank, threadkeep_chat.fact, threadkeep_chat.fact_source`)
		require.NoError(t, errors.Join(err, owner.Close(ctx)))
	}
}

package pgvector_test

import (
	"context"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/migrations"
	"github.com/threadkeep/threadkeep/services/memory/domain"
	"github.com/threadkeep/threadkeep/test/testenv"
)

// statementLog holds each statement that was run, with its last arguments.
type statementLog map[string][]any

// logging guards a statementLog, since a search reads on two connections at once.
var logging sync.Mutex

func (l statementLog) TraceQueryStart(ctx context.Context, _ *pgx.Conn, query pgx.TraceQueryStartData) context.Context {
	logging.Lock()
	defer logging.Unlock()
	l[query.SQL] = query.Args
	return ctx
}

func (l statementLog) TraceBatchQuery(_ context.Context, _ *pgx.Conn, query pgx.TraceBatchQueryData) {
	logging.Lock()
	defer logging.Unlock()
	l[query.SQL] = query.Args
}

func (statementLog) TraceBatchStart(ctx context.Context, _ *pgx.Conn, _ pgx.TraceBatchStartData) context.Context {
	return ctx
}
func (statementLog) TraceQueryEnd(context.Context, *pgx.Conn, pgx.TraceQueryEndData) {}
func (statementLog) TraceBatchEnd(context.Context, *pgx.Conn, pgx.TraceBatchEndData) {}

// doEverything adds, embeds, searches a small and a large scope at every breadth, counts and deletes.
func (f *fixture) doEverything() {
	ctx, small := f.t.Context(), opening(ada, "small", "The parcel is at the depot.", "The parcel is late.")
	f.apply(small)
	f.search(ada, domain.Query{Text: "parcel"})
	f.apply(opening(ada, "large", slices.Repeat([]string{"Thanks."}, 2100)...))
	for _, scope := range []domain.OwnerFilter{ada, {Tenant: tenant, AgentID: ada.AgentID}, {Tenant: tenant, UserID: ada.UserID}, {Tenant: tenant}} {
		query := domain.Query{Text: "parcel"}
		query.Hidden.Items, query.Tags.Retagged = []string{"small/2"}, map[string][]domain.Tag{"small/1": nil}
		require.NotEmpty(f.t, f.search(scope, query).Hits)
		_, err := f.gateway.Count(ctx, scope, f.generation)
		require.NoError(f.t, err)
		_, err = f.gateway.EmbeddingBacklog(ctx, scope, f.generation)
		require.NoError(f.t, err)
	}
	_, err := f.gateway.Cursors(ctx, tenant, f.generation, []string{"small"})
	require.NoError(f.t, err)
	_, err = f.gateway.Tally(ctx, tenant, f.generation, []string{"small"})
	require.NoError(f.t, err)
	shorter := following(small)
	shorter.Removed = []string{"small/1"}
	f.apply(shorter)
	gone := following(shorter)
	gone.Gone = true
	f.apply(gone)
}

// On one server this goes by the text of the statements. With TEST_CITUS_URL set, EXPLAIN must agree.
func TestEveryStatementGoesToOneShard(t *testing.T) {
	t.Parallel()
	var (
		sharded = `(` + strings.Join(migrations.Sharded, "|") + `)\b`
		uses    = regexp.MustCompile(`(FROM|JOIN|UPDATE)\s+` + sharded)
		inserts = regexp.MustCompile(`INSERT INTO ` + sharded + `[^(]*\([^)]*\)\s+(\w+)`)
		filters = regexp.MustCompile(`\btenant = \$\d+`)
	)
	log := statementLog{}
	f := fixtureOn(t, testenv.MemoryDatabase(t), remember(t), log)
	f.doEverything()

	hot := statementLog{}
	for sql, args := range log {
		insert, tables := inserts.FindStringSubmatch(sql), len(uses.FindAllString(sql, -1))
		if insert != nil {
			assert.Equal(t, "VALUES", insert[2], sql)
		}
		assert.GreaterOrEqual(t, len(filters.FindAllString(sql, -1)), tables, "a table lacks tenant = $n in %s", sql)
		if insert != nil || tables > 0 {
			hot[sql] = args
		}
	}
	require.Greater(t, len(hot), 30)
	if os.Getenv("TEST_CITUS_URL") != "" {
		f.requireOneTaskEach(hot)
	}
}

func (f *fixture) requireOneTaskEach(statements statementLog) {
	taskCounts := regexp.MustCompile(`Task Count: \d+`)
	for sql, args := range statements {
		var plan []string
		require.NoError(f.t, f.db.InTx(f.t.Context(), tenant, func(tx pgx.Tx) (err error) {
			f.number(tx, `SELECT 0 FROM begin_index_work()`)
			rows, _ := tx.Query(f.t.Context(), `EXPLAIN `+sql, args...)
			plan, err = pgx.CollectRows(rows, pgx.RowTo[string])
			return err
		}), sql)
		text := strings.Join(plan, "\n")
		assert.Equal(f.t, []string{"Task Count: 1"}, slices.Compact(taskCounts.FindAllString(text, -1)), "%s\n%.2000s", sql, text)
	}
	f.t.Logf("EXPLAIN gave one task for each of %d statements", len(statements))
}

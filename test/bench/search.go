package main

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/pgvector/pgvector-go"
	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/pkg/client"
	"github.com/threadkeep/threadkeep/services/memory/data/embedding"
	"github.com/threadkeep/threadkeep/services/memory/domain/rank"
	"github.com/threadkeep/threadkeep/test/harness"
)

func measureSearch(r *run) {
	f := r.hundredThousand()
	bare := r.bareScan(f)

	const baseline = "embedding and a bare exact scan"
	small := interleave(rounds, p50(60, r.searching(f.tenant, smallUser)), p50(60, bare(smallSize)))
	r.addTimes("Search, p50, "+grouped(smallSize)+" passages in scope", small[0], baseline, small[1], atMost(1, "×"))

	large := interleave(rounds, p50(20, r.searching(f.tenant, largeUser)), p50(20, bare(f.size)), p50(10, r.searchingATrace(f)))
	r.addTimes("Search, p50, "+grouped(f.size)+" passages in scope", large[0], baseline, large[1], atMost(0.25, "×"))
	r.addTimes("The same, with 15,000 characters as the query", large[2], "a short query", large[0], reported)

	r.measureRecall(f, 100, atLeast(0.98, ""))
}

// bareScan copies the vectors to a table with nothing else in it. It returns
// what times the embedding of a query and the scan of the scope of a given size.
// It embeds with the release's model, so that the baseline stays where it was.
func (r *run) bareScan(f *filledSystem) func(size int) func() time.Duration {
	model := r.localModel(embedding.MiniLM)
	sample, err := model.EmbedQuery(r.Context(), "dimensions")
	require.NoError(r, err)
	dimensions := len(sample)
	r.exec(f.db, fmt.Sprintf(`
		CREATE TABLE public.bare (scope bigint, id integer, embedding halfvec(%d) STORAGE PLAIN);
		INSERT INTO bare SELECT scope, ordinal, embedding FROM passage ORDER BY scope, ordinal;
		CREATE INDEX ON bare (scope)`, dimensions))
	r.exec(f.db, `VACUUM ANALYZE bare`)
	return func(size int) func() time.Duration {
		scope := r.scopeOfSize(f, size)
		return func() time.Duration {
			question := r.writer.question()
			return timed(func() {
				const sql = `SELECT id FROM bare WHERE scope = $1 ORDER BY embedding <#> $2 LIMIT 10`
				rows, _ := f.db.Query(r.Context(), sql, scope, r.embedQuery(model, question))
				ids, err := pgx.CollectRows(rows, pgx.RowTo[int32])
				require.NoError(r, err)
				require.Len(r, ids, 10)
			})
		}
	}
}

func (r *run) scopeOfSize(f *filledSystem, size int) (scope int64) {
	require.NoError(r, f.db.QueryRow(r.Context(), `SELECT id FROM scope WHERE passages = $1`, size).Scan(&scope))
	return scope
}

func (r *run) embedQuery(model embedding.Embedder, text string) pgvector.HalfVector {
	vector, err := model.EmbedQuery(r.Context(), text)
	require.NoError(r, err)
	return pgvector.NewHalfVector(vector)
}

func (r *run) searchingATrace(f *filledSystem) func() time.Duration {
	return func() time.Duration {
		var trace strings.Builder
		for trace.WriteString(r.writer.question()); trace.Len() < 15_000; {
			t := pick(r.writer, topics)
			fmt.Fprintf(&trace, "\n\tat %s.%s(%s.java:%d)", r.writer.name(), pick(r.writer, t.verbs), pick(r.writer, t.nouns), trace.Len())
		}
		return timed(func() { r.search(f.tenant, client.SearchRequest{UserID: largeUser, Query: trace.String()}) })
	}
}

// measureRecall compares a search by vectors alone with an exact scan of the large scope.
func (r *run) measureRecall(f *filledSystem, queries int, g goal) {
	const exactSQL = `
		SELECT item.id
		FROM (SELECT tenant, scope, ordinal FROM passage WHERE scope = $1 ORDER BY embedding <#> $2 LIMIT 10) AS nearest
		JOIN item USING (tenant, scope, ordinal)`
	var others []string
	for _, signal := range rank.Signals() {
		if signal != rank.Vector {
			others = append(others, string(signal))
		}
	}
	scope, found := r.scopeOfSize(f, f.size), 0
	for range queries {
		question := r.writer.question()
		rows, _ := f.db.Query(r.Context(), exactSQL, scope, r.embedQuery(r.embedder(), question))
		nearest, err := pgx.CollectRows(rows, pgx.RowTo[string])
		require.NoError(r, err)
		for _, hit := range r.search(f.tenant, client.SearchRequest{UserID: largeUser, Query: question, Disable: others}) {
			if slices.Contains(nearest, hit.ID) {
				found++
			}
		}
	}
	recall := float64(found) / float64(10*queries)
	r.add(row{
		measure:  "Vector recall@10, " + grouped(f.size) + " passages in scope",
		figure:   fmt.Sprintf("%.3f", recall),
		baseline: fmt.Sprintf("an exact scan, %d queries", queries),
	}, recall, g)
}

// measureSearchAfterDelete deletes the oldest messages of the large scope. It ends by adding as many, to keep its size.
func measureSearchAfterDelete(r *run) {
	f := r.hundredThousand()
	page, err := f.api.ListMessages(r.Context(), f.firstChat, client.MessageQuery{Limit: chatLength})
	require.NoError(r, err)
	doomed, searching := page.Items, r.searching(f.tenant, largeUser)
	afterDelete := func() time.Duration {
		require.NoError(r, f.api.DeleteMessage(r.Context(), f.firstChat, doomed[0].ID))
		r.awaitIndex(f.tenant)
		doomed = doomed[1:]
		return searching()
	}
	// Both follow a pause, in which the processor's caches cool.
	warm := func() time.Duration {
		time.Sleep(indexPoll)
		r.awaitIndex(f.tenant)
		return searching()
	}
	searching()
	times := interleave(rounds, p50(7, afterDelete), p50(7, warm))
	r.addTimes("The first search after a delete, p50, "+grouped(f.size)+" passages in scope", times[0], "a warm search", times[1], atMost(1.5, "×"))
	r.newChat(f.tenant, largeUser, r.writer.messages(chatLength-len(doomed)))
	r.awaitIndex(f.tenant)
}

func measureMetadataFilter(r *run) {
	const perPage, pages = 50, 4
	f := r.hundredThousand()
	filtered := func(request client.SearchRequest) []client.Hit {
		request.AgentID, request.UserID, request.Metadata = agent, largeUser, rareMetadata
		result, err := f.api.Search(r.Context(), request)
		require.NoError(r, err)
		require.Empty(r, result.Degraded, "a degraded reply")
		return result.Hits
	}
	times := interleave(rounds, p50(20, func() time.Duration {
		question := r.writer.question()
		return timed(func() { require.NotEmpty(r, filtered(client.SearchRequest{Query: question})) })
	}), p50(20, r.searching(f.tenant, largeUser)))
	r.addTimes(fmt.Sprintf("Search, p50, with a metadata filter that matches 1 in %s of %s", grouped(rareEvery), grouped(f.size)),
		times[0], "no filter", times[1], atMost(1, "×"))

	const queries = 10
	found, wanted := 0, queries*min(f.size/rareEvery, pages*perPage)
	for range queries {
		question, ids := r.writer.question(), map[string]bool{}
		for page := range pages {
			for _, hit := range filtered(client.SearchRequest{Query: question, Limit: perPage, Offset: page * perPage}) {
				require.JSONEq(r, string(rareMetadata), string(hit.Metadata))
				ids[hit.ID] = true
			}
		}
		found += len(ids)
	}
	r.add(row{
		measure: "Matching messages that such a search misses", figure: grouped(wanted - found),
		baseline: fmt.Sprintf("%s, over %d queries", grouped(wanted), queries),
	}, float64(wanted-found), atMost(0, ""))
}

func measureMillion(r *run) {
	before, after := r.hundredThousand(), r.fill(r.task, r.scaled(1_000_000))

	small := interleave(rounds, p50(60, r.searching(after.tenant, smallUser)), p50(60, r.searching(before.tenant, smallUser)))
	r.addTimes(fmt.Sprintf("Search, p50, %s in scope beside %s", grouped(smallSize), grouped(after.size)),
		small[0], "beside "+grouped(before.size), small[1], atMost(1.25, "×"))

	large := interleave(rounds, p50(9, r.searching(after.tenant, largeUser)), p50(9, r.searching(before.tenant, largeUser)))
	r.addTimes("Search, p50, "+grouped(after.size)+" passages in scope", large[0], grouped(before.size)+" in scope", large[1], atMost(3, "×"))

	r.measureRecall(after, 25, atLeast(0.98, ""))
}

// measureResident loads one process with searches of both sizes, appends and the indexing that follows them.
func measureResident(r *run) {
	const clients = 16
	f := r.hundredThousand()
	other := r.newTenant(f.system)
	until := time.Now().Add(time.Duration(r.scaled(int(15 * time.Second))))
	peak := peakDuring(r.resident(f.system.Replicas(harness.All)[0]), func() {
		r.together(clients, func(i int) {
			w := newWriter(uint64(1_000_000 + i))
			for time.Now().Before(until) && !r.Failed() {
				switch i % 4 {
				case 0:
					r.newChat(other, smallUser, w.messages(10))
					r.search(other, client.SearchRequest{UserID: smallUser, Query: w.question(), WaitMs: 30_000})
				case 1:
					r.search(f.tenant, client.SearchRequest{UserID: smallUser, Query: w.question()})
				default:
					r.search(f.tenant, client.SearchRequest{UserID: largeUser, Query: w.question()})
				}
			}
		})
	})
	r.add(row{
		measure: fmt.Sprintf("Resident memory of `serve all`, %d clients searching and appending", clients),
		figure:  mb(peak),
	}, peak/megabyte, atMost(600, " MB"))
}

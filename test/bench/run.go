package main

import (
	"context"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/cmd/threadkeep/devstack"
	"github.com/threadkeep/threadkeep/pkg/client"
	"github.com/threadkeep/threadkeep/services/memory/data/embedding"
	"github.com/threadkeep/threadkeep/test/harness"
	"github.com/threadkeep/threadkeep/test/testenv"
)

const (
	agent = "assistant"
	// maxAppend is the API's limit on the messages of one append.
	maxAppend = 500
	// indexPoll is how often a benchmark asks whether the index has caught up.
	indexPoll = 50 * time.Millisecond
)

// suite is what the benchmarks of one run share. What is slow to make is made on first use.
type suite struct {
	scale    float64
	postgres *devstack.Postgres
	table    table
	writer   *writer

	models    map[string]embedding.Embedder
	sentences []sentence
	filled    *filledSystem
}

// run is one benchmark in progress.
type run struct {
	*task
	*suite

	// whole owns what outlives the benchmark.
	whole *task
}

func (r *run) scaled(n int) int { return max(int(float64(n)*r.scale), 1) }

// embedder is the product's default model, in this process.
func (r *run) embedder() embedding.Embedder { return r.localModel(embedding.DefaultLocalModel) }

func (r *run) localModel(name string) embedding.Embedder {
	if r.models[name] == nil {
		model, err := embedding.Open(r.Context(), embedding.Settings{Model: name, RuntimeLibrary: testenv.ONNXRuntime(r)})
		require.NoError(r, err)
		r.whole.Cleanup(func() { require.NoError(r.whole, model.Close()) })
		r.models[name] = model
	}
	return r.models[name]
}

// tenant is one tenant of a running system, with a client.
type tenant struct {
	harness.Tenant

	system *harness.System
	url    string
	api    *client.Client
}

func (r *run) newTenant(system *harness.System) tenant {
	t := system.NewTenant(r)
	return tenant{Tenant: t, system: system, url: system.URL, api: client.New(system.URL, t.Key)}
}

// withPausedWorker returns a tenant whose calls go straight to the chat role, with no worker running.
func (r *run) withPausedWorker(options ...harness.Option) tenant {
	system := harness.Start(r, append(options, harness.Split())...)
	t := r.newTenant(system)
	r.awaitIndex(t)
	system.Stop(r, harness.Worker)
	t.url = system.Replicas(harness.Chat)[0].URL
	t.api = client.New(t.url, t.Key)
	return t
}

// newChat returns the id of a chat that holds the texts. It has a title, so no turn asks the model for one.
func (r *run) newChat(t tenant, user string, texts []string) string {
	chat, err := t.api.CreateChat(r.Context(), client.NewChat{AgentID: agent, UserID: user, Title: "Notes"})
	require.NoError(r, err)
	for batch := range slices.Chunk(texts, maxAppend) {
		messages := make([]client.NewMessage, len(batch))
		for i, text := range batch {
			messages[i] = client.NewMessage{Role: client.Role(roleAt(i)), Content: client.Text(text)}
		}
		_, err := t.api.Append(r.Context(), chat.ID, messages...)
		require.NoError(r, err)
	}
	return chat.ID
}

// remember stores the texts as chats of the usual length.
func (r *run) remember(t tenant, user string, texts []string) {
	for chat := range slices.Chunk(texts, chatLength) {
		r.newChat(t, user, chat)
	}
}

func (r *run) status(t tenant) client.MemoryStatus {
	status, err := t.api.MemoryStatus(r.Context(), client.Owner{})
	require.NoError(r, err)
	return status
}

// awaitIndex returns once all of the tenant's changes are in an active index.
func (r *run) awaitIndex(t tenant) client.MemoryStatus {
	for deadline := time.Now().Add(5 * harness.Patience); ; time.Sleep(indexPoll) {
		status, err := t.api.MemoryStatus(r.Context(), client.Owner{})
		if err == nil && status.Active && status.Searchable && status.Pending == 0 {
			return status
		}
		require.NoError(r, r.Context().Err())
		require.True(r, time.Now().Before(deadline), "the index has not caught up: %+v, %v", status, err)
	}
}

// search fails the run unless the reply is whole.
func (r *run) search(t tenant, request client.SearchRequest) []client.Hit {
	request.AgentID = agent
	result, err := t.api.Search(r.Context(), request)
	require.NoError(r, err)
	require.Empty(r, result.Degraded, "a degraded reply")
	require.NotEmpty(r, result.Hits)
	require.Equal(r, request.WaitMs > 0, result.Fresh)
	return result.Hits
}

// searching times a search for a question that has not been asked before.
func (r *run) searching(t tenant, user string) func() time.Duration {
	return func() time.Duration {
		request := client.SearchRequest{UserID: user, Query: r.writer.question()}
		return timed(func() { r.search(t, request) })
	}
}

// connect opens one connection as the superuser, with no parallel workers.
func (r *run) connect(t *task, database testenv.Database) *pgx.Conn {
	conn, err := pgx.Connect(r.Context(), testenv.SuperuserURL(r, database))
	require.NoError(r, err)
	t.Cleanup(func() { require.NoError(t, conn.Close(context.Background())) })
	r.exec(conn, `SET search_path = threadkeep_memory, public; SET max_parallel_workers_per_gather = 0`)
	return conn
}

func (r *run) exec(conn *pgx.Conn, sql string) {
	_, err := conn.Exec(r.Context(), sql)
	require.NoError(r, err)
}

package faults_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/cmd/threadkeep/devstack"
	"github.com/threadkeep/threadkeep/test/harness"
)

// fault is one thing that goes wrong.
type fault struct {
	name string
	// stopsWrites is for the faults that take the chat role or its database down. Under any other,
	// no write to a live chat may fail.
	stopsWrites bool
	// prepare, if set, runs before the load starts.
	prepare func(r *round)
	// strike causes the fault and ends it. It returns the work in flight that was hit.
	strike func(r *round) (hit string)
}

// round is one fault under one load.
type round struct {
	*world
	t      *testing.T
	fault  fault
	scale  scale
	random *rand.Rand
	load   *load
	cold   *writer
	// standby is a synchronous replica of the chat database's server.
	standby *devstack.Postgres
}

func catalog() []fault {
	faults := []fault{
		{name: "kill chat", stopsWrites: true, strike: func(r *round) string {
			defer r.kill(harness.Chat)()
			return r.endure(r.load.failedWrites.Load, "writes refused")
		}},
		{name: "kill memory", strike: func(r *round) string {
			defer r.kill(harness.Memory)()
			return r.endure(r.load.failedSearches.Load, "searches refused")
		}},
		{name: "kill worker", strike: func(r *round) string {
			running := r.pinTasks()
			defer r.kill(harness.Worker)()
			r.embedder.mend()
			return r.endure(running, "tasks running")
		}},
		{name: "kill orchestrator", strike: func(r *round) string {
			held := r.model.disturb(true)
			r.await("a turn to reach the model", held.caught.Load)
			defer r.kill(harness.Orchestrator)()
			r.model.mend()
			return r.endure(r.load.failedTurns.Load, "turns cut or refused")
		}},
		{name: "crash chat Postgres", stopsWrites: true, strike: func(r *round) string {
			defer r.crash(r.ChatPostgres.Server)()
			return r.endure(r.load.failedWrites.Load, "writes refused")
		}},
		{name: "fail over chat Postgres", stopsWrites: true, prepare: addStandby, strike: failOver},
		{name: "crash memory Postgres", strike: func(r *round) string {
			defer r.crash(r.MemoryPostgres.Server)()
			return r.endure(r.load.failedSearches.Load, "searches refused")
		}},
		{name: "empty Valkey", strike: func(r *round) string {
			running := r.pinTasks()
			valkey := r.valkey()
			defer valkey.Close()
			require.NoError(r.t, valkey.FlushAll(r.t.Context()).Err())
			r.embedder.mend()
			return r.endure(running, "tasks running")
		}},
		{name: "stop Valkey", strike: func(r *round) string {
			running := r.pinTasks()
			defer r.crash(r.Valkey.Server)()
			r.embedder.mend()
			return r.endure(running, "tasks running")
		}},
		{name: "drop memory database", strike: dropMemoryDatabase},
		{name: "rolling restart", strike: restartInTurn},
	}
	for _, manner := range []string{"hangs", "fails"} {
		disturbing := func(pick func(*round) *gate) func(*round) string {
			return func(r *round) string {
				defer pick(r).mend()
				return r.endure(pick(r).disturb(manner == "hangs").caught.Load, "calls caught")
			}
		}
		faults = append(faults,
			fault{name: "embedder " + manner, strike: disturbing(func(r *round) *gate { return r.embedder })},
			fault{name: "model " + manner, strike: disturbing(func(r *round) *gate { return r.model })},
			fault{name: "Langfuse " + manner, strike: disturbing(func(r *round) *gate { return r.langfuse })},
			fault{name: "S3 " + manner, prepare: archiveAChat, strike: func(r *round) string { return disturbS3(r, manner == "hangs") }},
		)
	}
	return faults
}

// await returns once a count is above zero.
func (r *round) await(what string, count func() int64) {
	r.t.Helper()
	require.Eventually(r.t, func() bool { return count() > 0 || r.t.Failed() }, harness.Patience, 10*time.Millisecond, "waited for %s", what)
}

// endure lets a fault last until it has hit work in flight, and for the scale's time at least.
func (r *round) endure(hits func() int64, what string) string {
	r.t.Helper()
	before, least := r.ledger.writes.Load(), time.After(r.scale.faultTime)
	r.await(what, hits)
	if !r.fault.stopsWrites {
		// More than the writes that may have been under way when the fault began.
		r.await("writes to go on", func() int64 { return r.ledger.writes.Load() - before - 2*int64(r.scale.writers) })
	}
	<-least
	return fmt.Sprint(hits(), " ", what)
}

// kill ends every replica of a role.
func (r *round) kill(role harness.Role) (revive func()) {
	r.Kill(r.t, role)
	return func() { r.Start(r.t, role) }
}

func (r *round) crash(server *devstack.Server) (revive func()) {
	require.NoError(r.t, server.Crash())
	return func() { require.NoError(r.t, server.Start(r.t.Context())) }
}

func (r *round) valkey() *redis.Client {
	options, err := redis.ParseURL(r.Valkey.URL())
	require.NoError(r.t, err)
	return redis.NewClient(options)
}

// pinTasks makes the embedder hang until workers are in the middle of tasks, and counts those.
func (r *round) pinTasks() (running func() int64) {
	valkey := r.valkey()
	defer valkey.Close()
	held := r.embedder.disturb(true)
	var count atomic.Int64
	r.await("a task to reach the embedder", func() int64 {
		// asynq's inspector no longer finds a queue once Valkey has been emptied.
		count.Store(0)
		for _, list := range valkey.Keys(r.t.Context(), "asynq:*:active").Val() {
			count.Add(valkey.LLen(r.t.Context(), list).Val())
		}
		// One of the calls may be the searcher's, and one a turn's.
		return min(count.Load(), held.caught.Load()-2)
	})
	return count.Load
}

func dropMemoryDatabase(r *round) string {
	cluster := harness.Cluster(r.t, r.MemoryPostgres)
	require.NoError(r.t, cluster.Drop(r.t.Context(), "memory"))
	hit := r.endure(r.load.failedSearches.Load, "searches refused")
	_, err := cluster.Ensure(r.t.Context(), "memory", "vector")
	require.NoError(r.t, err)
	r.Run(r.t, "migrate")
	return hit
}

func restartInTurn(r *round) string {
	before := r.ledger.writes.Load()
	for _, replica := range r.Replicas(harness.All) {
		replica.Stop(r.t)
		replica.Start(r.t)
	}
	return r.endure(func() int64 { return r.ledger.writes.Load() - before }, "writes meanwhile")
}

// archiveAChat leaves a chat whose messages are in the bucket alone.
func archiveAChat(r *round) {
	r.cold = &writer{load: &load{t: r.t, api: r.api, ledger: r.ledger}}
	r.cold.open(r.random)
	r.cold.append(r.random, 3, nil)
	require.Eventually(r.t, func() bool {
		if r.archive(r.t.Context()) != nil {
			return false
		}
		chat, err := r.api.GetChat(r.t.Context(), r.cold.chat.id)
		return err == nil && !chat.ArchivedAt.IsZero()
	}, harness.Patience, 100*time.Millisecond, "the chat was not archived")
}

// disturbS3 catches an append to an archived chat, which must wait, and an archiving run.
func disturbS3(r *round, hangs bool) string {
	spell := r.s3.disturb(hangs)
	ctx, cancel := context.WithCancel(r.t.Context())
	var running sync.WaitGroup
	defer running.Wait()
	defer r.s3.mend()
	// The run is killed, as by an operator who has lost patience.
	defer cancel()

	running.Go(func() { r.cold.append(r.random, 1, nil) })
	r.await("the append to reach S3", spell.caught.Load)
	running.Go(func() { _ = r.archive(ctx) }) // It may fail; the audit shows whether it did harm.
	return r.endure(spell.caught.Load, "calls caught")
}

func (r *round) archive(ctx context.Context) error {
	cmd := r.Command(r.t, "archive", "--older-than", "0s")
	if err := cmd.Start(); err != nil {
		return err
	}
	defer context.AfterFunc(ctx, func() { _ = cmd.Process.Kill() })()
	return cmd.Wait()
}

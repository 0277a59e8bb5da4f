package memory_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/internal/apperr"
	"github.com/threadkeep/threadkeep/internal/rpc"
	"github.com/threadkeep/threadkeep/pkg/client"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	"github.com/threadkeep/threadkeep/services/memory"
	"github.com/threadkeep/threadkeep/services/memory/data/embedders"
	"github.com/threadkeep/threadkeep/services/memory/data/queue"
	"github.com/threadkeep/threadkeep/services/memory/domain"
	"github.com/threadkeep/threadkeep/test/testenv"
)

func numbered(format string, n int) []string {
	texts := make([]string, n)
	for i := range texts {
		texts[i] = fmt.Sprintf(format, i+1)
	}
	return texts
}

func TestWithoutAWorkerStatusSaysSoAndNothingIsLost(t *testing.T) {
	r := newRig(t)
	r.startServer()
	said := r.say("The parcel is in Oslo.")

	status := r.status()
	require.False(t, status.Writable)
	require.True(t, status.Active && status.Searchable)
	require.EqualValues(t, 1, status.Pending)
	require.Equal(t, []string{"worker"}, r.failing(r.server))
	require.Equal(t, 1.0, r.metric(r.server, "threadkeep_index_pending"))
	require.Zero(t, r.metric(r.server, "threadkeep_index_worker_running"))
	late := r.search(client.SearchRequest{Query: "parcel", WaitMs: 50})
	require.False(t, late.Fresh)
	require.Empty(t, late.Hits)
	require.True(t, r.search(client.SearchRequest{AgentID: "support", UserID: "bo", Query: "parcel", WaitMs: 30_000}).Fresh, "bo has nothing to wait for")

	worker := r.startWorker()
	caughtUp := r.search(client.SearchRequest{Query: "parcel", WaitMs: 30_000})
	require.True(t, caughtUp.Fresh)
	require.Equal(t, ids(said...), hitIDs(caughtUp))
	status = r.awaitStatus(func(status client.MemoryStatus) bool { return status.Writable })
	require.Equal(t, client.IndexProgress{Backend: "pgvector", Model: fullModel, Messages: 1, LastIndexedAt: status.LastIndexedAt}, status.IndexProgress)
	require.NotZero(t, status.LastIndexedAt)
	require.Empty(t, r.failing(r.server))
	require.Empty(t, r.failing(worker))
	require.Equal(t, 1.0, r.metric(worker, "threadkeep_index_items_total"))
	require.Zero(t, r.metric(worker, "threadkeep_queue_depth"))
}

func TestDeletedTextIsHiddenWhileTheWorkerIsStopped(t *testing.T) {
	r := newRig(t)
	r.startServer()
	worker := r.startWorker()
	trimmed := r.say("The locker is by the stairs.", "The locker code is walrus.")
	deleted, muted := r.say("The locker is blue.")[0], r.say("The locker squeaks.")[0]
	r.settle()
	require.Len(t, r.find("locker"), 4)
	worker.stop()

	require.NoError(t, r.api.DeleteMessage(t.Context(), trimmed[1].ChatID, trimmed[1].ID))
	require.NoError(t, r.api.DeleteChat(t.Context(), deleted.ChatID))
	_, err := r.api.UpdateChat(t.Context(), muted.ChatID, client.ChatPatch{Memory: new(false)})
	require.NoError(t, err)
	for _, scope := range []client.SearchScope{client.ScopeUser, client.ScopeAgent, client.ScopePeer} {
		result := r.search(client.SearchRequest{Query: "locker code walrus", Scope: scope, Context: 5})
		require.Equal(t, ids(trimmed[0]), hitIDs(result))
		require.Empty(t, result.Hits[0].Context)
	}
	require.EqualValues(t, 4, r.status().Messages, "the index has not heard yet")

	r.startWorker()
	require.EqualValues(t, 1, r.settle().Messages)
	require.Equal(t, ids(trimmed[0]), r.find("locker code walrus"))
}

func TestWhatIsDeletedWhileItIsBeingIndexedIsNeverFound(t *testing.T) {
	for name, remove := range map[string]func(*rig, client.Message) error{
		"a chat":    func(r *rig, m client.Message) error { return r.api.DeleteChat(r.Context(), m.ChatID) },
		"a message": func(r *rig, m client.Message) error { return r.api.DeleteMessage(r.Context(), m.ChatID, m.ID) },
	} {
		t.Run(name, func(t *testing.T) {
			r := running(t)
			embedding := r.model.hang("walrus")
			said := r.say("The locker code is walrus.")[0]
			embedding.awaitStrike(t)
			require.NoError(t, remove(r, said))
			embedding.end()

			status := r.awaitStatus(func(status client.MemoryStatus) bool {
				require.Empty(t, r.find("locker code"))
				return status.Pending == 0
			})
			require.Zero(t, status.Messages)
			require.Empty(t, r.find("locker code"))
		})
	}
}

func TestWhileTheEmbedderHangsAppendsSucceedAndSearchIsDegraded(t *testing.T) {
	r := running(t)
	before := r.say("The parcel is in Oslo.")[0]
	r.settle()

	outage := r.model.hang("")
	during := r.sayIn(before.ChatID, "The parcel was damaged.")[0]
	outage.awaitStrike(t)
	result := r.search(client.SearchRequest{Query: "parcel", WaitMs: 50})
	require.Equal(t, []string{"vector"}, result.Degraded)
	require.False(t, result.Fresh)
	require.ElementsMatch(t, ids(before, during), hitIDs(result), "keywords do not wait for vectors")
	status := r.status()
	require.EqualValues(t, 1, status.Pending)
	require.Equal(t, []string{"vector"}, status.Degraded)
	require.Equal(t, 1.0, r.metric(r.server, "threadkeep_memory_search_degraded_total"))

	outage.end()
	r.settle()
	require.ElementsMatch(t, ids(before, during), r.find("parcel"))
}

func TestAChatThatAlwaysFailsBlocksNoOtherAndIsShownAsFailed(t *testing.T) {
	r := newRig(t)
	r.startServer()
	poison := r.model.refuse("poison")
	// All three are pending before the worker starts, so they share its first task.
	first, bad, last := r.say("The parcel is in Oslo.")[0], r.say("A poison parcel.")[0], r.say("The parcel was damaged.")[0]
	worker := r.startWorker()

	status := r.awaitStatus(func(status client.MemoryStatus) bool { return status.Failed == 1 && status.Pending == 1 })
	require.Positive(t, status.OldestPendingSeconds)
	require.ElementsMatch(t, ids(first, bad, last), r.find("parcel"))
	require.Equal(t, []string{"indexing"}, r.failing(r.server))
	require.Equal(t, 1.0, r.metric(r.server, "threadkeep_index_failed"))
	require.Positive(t, r.metric(worker, "threadkeep_index_failures_total"))

	poison.end()
	require.Zero(t, r.settle().Failed)
	require.ElementsMatch(t, ids(first, bad, last), r.find("parcel"))
}

func TestWhileValkeyIsDownWorkWaitsInTheChatStore(t *testing.T) {
	r := newRig(t)
	valkey := testenv.PrivateValkey(t)
	r.redisURL = valkey.URL()
	r.startServer()
	worker := r.startWorker()
	before := r.say("The parcel is in Oslo.")[0]
	r.settle()

	require.NoError(t, valkey.Crash())
	during := r.say("The parcel was damaged.")[0]
	require.Equal(t, []string{"redis"}, r.failing(worker))
	require.Equal(t, ids(before), r.find("parcel"))
	require.EqualValues(t, 1, r.status().Pending)

	require.NoError(t, valkey.Start(t.Context()))
	require.Zero(t, r.settle().Failed)
	require.ElementsMatch(t, ids(before, during), r.find("parcel"))
}

func TestTasksLostWithValkeysDataAreQueuedAgain(t *testing.T) {
	r := newRig(t)
	r.env["WORKER_CONCURRENCY"] = "1"
	r.startServer()
	worker := r.startWorker()
	// Another tenant holds the worker's only slot, so the next task waits in the queue.
	busy := r.hangFeed("globex")
	r.chat(r.as(access.TenantCaller("globex")), "support", "ada", client.UserMessage("A walrus."))
	busy.awaitStrike(t)
	said := r.say("The parcel is in Oslo.")
	require.Eventually(t, func() bool { return r.metric(worker, "threadkeep_queue_depth") > 0 }, patience, 10*time.Millisecond)

	redis, err := queue.Dial(r.redisURL)
	require.NoError(t, err)
	require.NoError(t, redis.FlushDB(t.Context()).Err())
	require.NoError(t, redis.Close())
	require.Zero(t, r.metric(worker, "threadkeep_queue_depth"))
	busy.end()

	r.settle()
	require.Equal(t, ids(said...), r.find("parcel"))
}

func TestOneTenantsBacklogLeavesRoomForAnother(t *testing.T) {
	r := newRig(t)
	r.env["WORKER_CONCURRENCY"] = "4"
	r.startServer()
	r.startWorker()
	stuck := r.model.hang("Imported")
	importer := r.as(access.TenantCaller("globex"))
	for _, text := range numbered("Imported note %d.", 12) {
		r.chat(importer, "support", "ada", client.UserMessage(text))
	}
	stuck.awaitStrike(t)

	said := r.say("The parcel is in Oslo.")
	require.Equal(t, ids(said...), hitIDs(r.search(client.SearchRequest{Query: "parcel", WaitMs: 30_000})))
	require.Eventually(t, func() bool {
		backlog, err := importer.MemoryStatus(t.Context(), client.Owner{})
		return err == nil && backlog.Pending == 12
	}, patience, 10*time.Millisecond)
}

func TestWorkersThatComeAndGoIndexEachMessageOnce(t *testing.T) {
	r := newRig(t)
	r.startServer()
	first := r.startWorker()
	midway := r.model.hang("Note 40.")
	long := r.say(numbered("Note %d.", 101)...)
	midway.awaitStrike(t)
	r.startWorker()
	r.startWorker()
	first.stop()
	midway.end()
	for _, text := range numbered("Later note %d.", 10) {
		r.sayIn(long[0].ChatID, text)
		r.say(text)
	}
	status := r.settle()
	require.EqualValues(t, 121, status.Messages)
	require.Zero(t, status.Failed)
}

func TestTheWorkersTokenOnlyAsksForEmbeddings(t *testing.T) {
	r := newRig(t)
	r.startServer()
	connection := rpc.NewClient("memory", r.url, workerToken)
	defer connection.Close()
	worker := memory.NewRemote(connection)

	vectors, err := worker.Embed(t.Context(), embedders.Request{Model: "openai/" + fullModel, Texts: []string{"one", "two"}})
	require.NoError(t, err)
	require.Len(t, vectors, 2)
	_, err = worker.Embed(t.Context(), embedders.Request{Model: "openai/" + wideModel, Texts: []string{"one"}})
	require.ErrorIs(t, err, domain.ErrNoGeneration, "no generation uses that model")
	_, err = worker.Search(t.Context(), access.TenantCaller("acme"), domain.SearchInput{AgentID: "support", Query: "parcel"})
	require.ErrorIs(t, err, apperr.ErrUnavailable)
	require.ErrorContains(t, err, "INTERNAL_TOKEN")
}

package chat_test

import (
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	access "github.com/threadkeep/threadkeep/services/access/domain"
	"github.com/threadkeep/threadkeep/services/chat/data/erasurestore"
	"github.com/threadkeep/threadkeep/services/chat/domain"
	"github.com/threadkeep/threadkeep/services/chat/dtos"
)

// dump is every row of every table, as text.
func (a archived) dump() string {
	const sql = `
		SELECT string_agg(query_to_xml('SELECT * FROM ' || oid::regclass, false, false, '')::text, '')
		FROM pg_class WHERE relnamespace = 'threadkeep_chat'::regnamespace AND relkind = 'r'`
	owner, err := pgx.Connect(a.t.Context(), a.database.MigrateURL)
	require.NoError(a.t, err)
	var all string
	require.NoError(a.t, owner.QueryRow(a.t.Context(), sql).Scan(&all))
	require.NoError(a.t, owner.Close(a.t.Context()))
	return all
}

func (u user) erase(body string) string {
	return "/v1/erasures/" + decode[dtos.Erasure](u.post("/v1/erasures", body), http.StatusAccepted).ID
}

// awaitErasure waits until an erasure reads as want: its status, and then each store that is not done.
func (a archived) awaitErasure(erasure, want string) {
	a.t.Helper()
	require.EventuallyWithT(a.t, func(t *assert.CollectT) {
		got := decode[dtos.Erasure](a.as(t, acme).get(erasure), http.StatusOK)
		summary := []string{got.Status}
		for _, part := range got.Stores {
			if part.Status != "done" {
				summary = append(summary, part.Name+":"+part.Status)
			}
		}
		require.Equal(t, want, strings.Join(summary, " "))
	}, patience, glance)
}

// index confirms all pending work.
func (a archived) index() {
	work, err := a.feed.Claim(a.t.Context(), domain.WorkClaim{Limit: 100, Lease: time.Hour})
	require.NoError(a.t, err)
	for _, w := range work {
		err := a.feed.Confirm(a.t.Context(), domain.Confirmation{
			Tenant: w.Tenant, GenerationID: w.GenerationID, Receipts: []domain.Receipt{{SourceID: w.SourceID, Revision: w.Revision}},
		})
		require.NoError(a.t, err)
	}
}

func (a archived) removals() (all []domain.Removal, ids []int64) {
	all, err := a.removed.ClaimRemovals(a.t.Context(), domain.RemovalClaim{Consumer: "traces", Note: "Raw batches expire.", Limit: 100})
	require.NoError(a.t, err)
	for _, removal := range all {
		ids = append(ids, removal.ID)
	}
	return all, ids
}

func (a archived) settleRemovals(failure string) {
	_, ids := a.removals()
	err := a.removed.SettleRemovals(a.t.Context(), domain.RemovalAck{Consumer: "traces", IDs: ids, Failure: failure})
	require.NoError(a.t, err)
}

func TestAnErasureWaitsForEveryStoreAndLeavesNoMarker(t *testing.T) {
	t.Parallel()
	ctx, a := t.Context(), newArchived(t)
	err := a.feed.OpenGeneration(ctx, domain.GenerationRef{GenerationID: generation})
	require.NoError(t, err)
	a.removals()
	a.count(`
		WITH t AS (INSERT INTO tenant VALUES ('acme')), k AS (
			INSERT INTO api_key SELECT 'acme', gen_random_uuid(), agent::bytea, '', '', agent, '', false FROM unnest('{marker-agent,kept}'::text[]) agent
		) SELECT 0`)
	open := func() string {
		chat := a.api.open(`{"agentId":"marker-agent","userId":"ana","title":"marker title"}`)
		a.api.append(chat, `{"role":"user","content":"marker text","externalId":"marker id"}`)
		return chat
	}
	a.api.delete(open())
	a.api.post(open()+"/handoff", `{"targetAgentId":"pm"}`).is(http.StatusCreated)
	a.api.append(a.api.open(supportChat), said("kept"))
	a.archiveAll()
	busy := open()
	turn := domain.ChatLease{ChatID: chatID(busy), Purpose: domain.PurposeTurn, ExternalID: "marker turn", TTL: time.Hour}
	_, err = a.leases.AcquireLease(ctx, acme, turn)
	require.NoError(t, err)
	require.Contains(t, a.dump(), "marker")
	require.Contains(t, a.contents(), "marker")

	erasure := a.api.erase(`{"agentId":"marker-agent"}`)
	a.api.get(busy).is(http.StatusNotFound)
	unindexed, err := a.feed.Unindexed(ctx, domain.FeedScope{Tenant: "acme", GenerationID: generation, AgentID: "marker-agent"})
	require.NoError(t, err)
	require.Contains(t, unindexed.HiddenSources, chatID(busy))
	lease, err := a.leases.RenewLease(ctx, acme, turn)
	require.NoError(t, err)
	require.True(t, lease.Cancelled)

	require.Eventually(t, func() bool { return a.count("SELECT count(*) FROM erasure_chat WHERE NOT cleaned") == 0 }, patience, glance)
	a.awaitErasure(erasure, "pending chats:pending index:pending traces:pending")
	a.index()
	a.settleRemovals("Langfuse is down.")
	a.awaitErasure(erasure, "failed chats:pending traces:failed")
	a.settleRemovals("")
	a.awaitErasure(erasure, "pending chats:pending traces:pending")
	err = a.leases.ReleaseLease(ctx, acme, turn)
	require.NoError(t, err)
	a.settleRemovals("")
	a.awaitErasure(erasure, "done")

	require.Contains(t, a.api.get(erasure).body, `{"name":"traces","status":"done","note":"Raw batches expire."}`)
	require.NotContains(t, a.dump()+a.contents(), "marker")
	require.Contains(t, a.contents(), "kept")
	require.EqualValues(t, 1, a.count("SELECT count(*) FROM api_key"))
}

func TestAnErasureHidesNotesAtOnceAndReportsOneThatItCannotDelete(t *testing.T) {
	t.Parallel()
	a := newArchived(t)
	chat := a.api.open(supportChat)
	a.api.append(chat, said("quoted"))
	inArchive := a.api.handOff(chat, "pm")
	a.archiveAll()
	live := a.api.handOff(chat, "pm")
	objects := a.files()
	object := objects[slices.IndexFunc(objects, func(path string) bool { return strings.Contains(path, chatID(inArchive)) })]
	aside := filepath.Join(t.TempDir(), "object")
	require.NoError(t, os.Rename(object, aside))

	// Accepted by the gateway alone, and looked at before the background job is likely to have run.
	accepted, err := erasurestore.NewGateway(a.db).Accept(t.Context(), acme.Tenant, access.Filter{AgentID: "support"})
	require.NoError(t, err)
	require.Empty(t, a.api.page(live, "").Items)
	require.Empty(t, a.remembered(t, inArchive))

	erasure := "/v1/erasures/" + accepted.ID
	require.Eventually(t, func() bool {
		return strings.Contains(a.api.get(erasure).body, `{"name":"chats","status":"failed","note":"Deleting messages has failed`)
	}, patience, glance)
	require.NoError(t, os.Rename(aside, object))
	a.awaitErasure(erasure, "done")
	require.NotContains(t, a.dump()+a.contents(), "quoted")
}

func TestAnErasureCoversOnlyWhatItNamesAndWhatExistedThen(t *testing.T) {
	t.Parallel()
	a := newArchived(t)
	zenith := a.as(t, access.TenantCaller("zenith"))
	for _, api := range []user{a.api, zenith} {
		for _, owner := range []string{supportChat, `{"agentId":"support","userId":"ben"}`, `{"agentId":"sales","userId":"ana"}`} {
			api.append(api.open(owner), said("old"))
		}
	}
	backup := a.api.export("")
	a.api.delete(a.api.chatWith("agentId=support&userId=ana"))
	a.api.append(a.api.open(supportChat), said("old"))

	erasure := a.api.erase(supportChat)
	later := a.api.open(supportChat)
	a.api.append(later, said("new"))
	a.awaitErasure(erasure, "done")
	require.Equal(t, []string{"new"}, a.api.page(later, "").texts())
	require.Equal(t, 2, strings.Count(a.api.export(""), `"old"`))
	require.Equal(t, 3, strings.Count(zenith.export(""), `"old"`))
	require.EqualValues(t, 1, a.api.importing(backup).Chats.Stored, "an erasure forgets even what was deleted")

	zenith.get(erasure).refused(http.StatusNotFound, "ERASURE_NOT_FOUND")
	a.as(t, access.Caller{Tenant: "acme", UserID: "ben"}).get(erasure).is(http.StatusNotFound)
	support := a.as(t, access.Caller{Tenant: "acme", AgentID: "support"})
	support.get(erasure).is(http.StatusOK)
	support.post("/v1/erasures", `{}`).is(http.StatusUnprocessableEntity)
	support.post("/v1/erasures", `{"agentId":"sales"}`).is(http.StatusForbidden)
	a.as(t, access.Caller{Tenant: "acme", UserID: "ana"}).post("/v1/erasures", `{"userId":"ana"}`).is(http.StatusForbidden)
	support.erase(`{"userId":"ana"}`)
	require.Contains(t, a.api.export("userId=ana"), "sales")
}

func TestEachKindOfRemovalIsAnnouncedUntilItIsConfirmed(t *testing.T) {
	t.Parallel()
	a := newArchived(t)
	a.removals()
	chat := a.api.open(supportChat)
	message := a.api.append(chat, `{"role":"user","content":"","traceId":"t","createdAt":"2001-01-01T00:00:00Z"}`)[0]
	a.api.delete(chat + "/messages/" + message.ID)
	err := a.chats.Clear(t.Context(), acme, domain.Clearing{AgentID: "support"})
	require.NoError(t, err)
	a.api.delete(chat)

	removals, _ := a.removals()
	require.WithinDuration(t, time.Now(), removals[0].StoredAt, time.Hour)
	for i := range removals {
		removals[i].ID, removals[i].StoredAt, removals[i].RemovedAt = 0, time.Time{}, time.Time{}
	}
	require.Equal(t, []domain.Removal{
		{Tenant: "acme", Kind: domain.RemovedMessage, AgentID: "support", UserID: "ana", ChatID: chatID(chat), MessageID: message.ID, TraceID: "t"},
		{Tenant: "acme", Kind: domain.RemovedMemory, AgentID: "support", UserID: "default"},
		{Tenant: "acme", Kind: domain.RemovedChat, AgentID: "support", UserID: "ana", ChatID: chatID(chat)},
	}, removals)
	a.settleRemovals("")
	removals, _ = a.removals()
	require.Empty(t, removals)
}

func TestAnObjectThatCannotBeDeletedHoldsUpOnlyItsOwnersErasure(t *testing.T) {
	t.Parallel()
	a := newArchived(t)
	chat := a.api.open(supportChat)
	a.api.append(chat, said("hers"))
	a.archiveAll()
	object := a.files()[0]
	a.api.append(a.api.open(`{"agentId":"support","userId":"ben"}`), said("his"))
	a.archiveAll()
	require.NoError(t, os.Remove(object))
	require.NoError(t, os.MkdirAll(filepath.Join(object, "in the way"), 0o700))
	a.api.delete(chat).is(http.StatusNoContent)

	hers := a.api.erase(`{"userId":"ana"}`)
	a.awaitErasure(hers, "failed archive:failed")
	require.Contains(t, a.api.get(hers).body, filepath.Base(object)+": directory not empty")
	a.awaitErasure(a.api.erase(`{"userId":"ben"}`), "done")
	a.awaitErasure(a.api.erase(`{"agentId":"sales"}`), "done")
	require.NoError(t, os.RemoveAll(object))
	a.awaitErasure(hers, "done")
}

package memory_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/pkg/client"
)

func TestAnErasureIsDoneOnlyWhenNoGenerationHoldsTheUser(t *testing.T) {
	r := newRig(t)
	r.startServer()
	worker := r.startWorker()
	const marker = "zanzibar"
	r.chat(r.api, "support", marker, client.NewMessage{Role: client.RoleUser, Name: marker, ExternalID: marker, Content: client.Text("I live in " + marker)})
	r.retain(client.NewFact{Bank: client.BankUser, UserID: marker, Text: "Lives in " + marker})
	kept := r.say("My puppy keeps chewing the sofa.")
	r.settle()

	// One chat holds a second generation back, so that two are live.
	r.env["EMBEDDING_MODEL"] = wideModel
	worker.stop()
	r.startServer()
	r.model.refuse("puppy")
	worker = r.startWorker()
	r.awaitStatus(func(status client.MemoryStatus) bool {
		return status.Rebuild.Messages == 2 && status.Rebuild.Facts == 1
	})
	worker.stop()
	require.Contains(t, r.dump(), marker)

	erasure, err := r.api.Erase(t.Context(), client.Owner{UserID: marker})
	require.NoError(t, err)
	require.Eventually(t, func() bool {
		return len(r.search(client.SearchRequest{AgentID: "support", UserID: marker, Query: marker}).Hits) == 0
	}, patience, 50*time.Millisecond)
	require.NotEqual(t, client.ErasureDone, r.erasure(erasure.ID))

	r.startWorker()
	require.Eventually(t, func() bool { return r.erasure(erasure.ID) == client.ErasureDone }, patience, 50*time.Millisecond)
	require.NotContains(t, r.dump(), marker)
	require.Equal(t, ids(kept...), r.find("sofa"))
}

func (r *rig) erasure(id string) client.ErasureStatus {
	erasure, err := r.api.GetErasure(r.Context(), id)
	require.NoError(r, err)
	return erasure.Status
}

// dump returns every row of the memory database as text.
func (r *rig) dump() string {
	return r.sql(r.memoryDB, `SELECT schema_to_xml('threadkeep_memory', false, false, '')::text`)[0]
}

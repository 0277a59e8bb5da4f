package memory_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/pkg/client"
	access "github.com/threadkeep/threadkeep/services/access/domain"
)

func (r *rig) retain(fact client.NewFact) client.Fact {
	r.Helper()
	stored, err := r.api.CreateFact(r.Context(), fact)
	require.NoError(r, err)
	return stored
}

func TestASearchSeesFourBanksAndAClearEmptiesOne(t *testing.T) {
	r := newRig(t)
	r.startServer()
	worker := r.startWorker()
	own := r.retain(client.NewFact{AgentID: "support", UserID: "ada", Text: "Ada drinks her tea black."})
	shared := []string{
		r.retain(client.NewFact{Bank: client.BankAgent, AgentID: "support", Text: "Offer tea to callers who wait."}).ID,
		r.retain(client.NewFact{Bank: client.BankUser, UserID: "ada", Text: "Ada grows tea in her garden."}).ID,
		r.retain(client.NewFact{Bank: client.BankTenant, Text: "The company sells tea by post."}).ID,
	}
	r.retain(client.NewFact{AgentID: "support", UserID: "bo", Text: "Bo hates tea."})
	r.retain(client.NewFact{Bank: client.BankAgent, AgentID: "sales", Text: "Tea is discounted in May."})
	said := r.say("Is the tea on its way?")[0]

	found := r.search(client.SearchRequest{Query: "tea", WaitMs: 30_000, Context: 1})
	require.ElementsMatch(t, append(shared, own.ID, said.ID), hitIDs(found))
	ada := client.Owner{AgentID: "support", UserID: "ada"}
	status, err := r.api.MemoryStatus(t.Context(), ada)
	require.NoError(t, err)
	require.EqualValues(t, 4, status.Facts)
	require.Len(t, status.Banks, 4)
	require.Contains(t, status.Banks, client.BankCount{Bank: client.BankOwn, Facts: 1, LatestFactAt: own.CreatedAt})

	worker.stop()
	require.ErrorIs(t, r.as(access.Caller{Tenant: "acme", UserID: "bo"}).ClearMemory(t.Context(), ada), client.ErrForbidden)
	require.ErrorIs(t, r.api.ClearMemory(t.Context(), client.Owner{UserID: "ada"}), client.ErrInvalid)
	require.NoError(t, r.api.ClearMemory(t.Context(), client.Owner{AgentID: "support"}), "that is the user default, not every user")
	require.Len(t, r.find("tea"), 5)

	require.NoError(t, r.api.ClearMemory(t.Context(), ada))
	require.ElementsMatch(t, shared, r.find("tea"))
	r.startWorker()
	status = r.settle()
	require.Zero(t, status.Messages)
	require.EqualValues(t, 5, status.Facts)
	require.ElementsMatch(t, shared, r.find("tea"))
}

func TestASupersededFactIsHiddenAtOnceAndARebuildKeepsItsSuccessor(t *testing.T) {
	r := newRig(t)
	r.startServer()
	worker := r.startWorker()
	r.retain(client.NewFact{AgentID: "support", UserID: "ada", Key: "employer", Text: "Ada works at Alder."})
	r.settle()
	worker.stop()
	newer := r.retain(client.NewFact{AgentID: "support", UserID: "ada", Key: "employer", Text: "Ada works at Birch."})
	require.Empty(t, r.find("Where does Ada work?"))

	r.env["EMBEDDING_MODEL"] = wideModel
	r.startServer()
	r.startWorker()
	r.awaitStatus(func(status client.MemoryStatus) bool { return status.Model == wideModel })
	require.Equal(t, []string{newer.ID}, r.find("Where does Ada work?"))
}

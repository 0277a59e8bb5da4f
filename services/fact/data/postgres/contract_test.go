package postgres_test

import (
	"encoding/json"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	access "github.com/threadkeep/threadkeep/services/access/domain"
	"github.com/threadkeep/threadkeep/services/fact/data/postgres"
	"github.com/threadkeep/threadkeep/services/fact/domain"
	"github.com/threadkeep/threadkeep/test/testenv"
)

const tenant = "acme"

var (
	place = domain.BankOwner{AgentID: "支援", UserID: "u'1"}
	date  = time.Date(2024, time.March, 1, 2, 3, 4, 5000, time.UTC)
)

// activeFact returns an active fact in a bank, as a gateway stores it.
func activeFact(in domain.BankOwner, kind domain.Kind, text string) domain.Fact {
	return domain.Fact{
		Statement: domain.Statement{Kind: kind, Text: text}, ID: domain.Entity.New(), Owner: in,
		Status: domain.Active, Origin: domain.OriginAPI, CreatedAt: date, Periods: []domain.Period{{From: date}},
	}
}

// put stores facts of one bank as they are.
func put(t *testing.T, facts domain.IFactWriter, tenant access.Tenant, all ...domain.Fact) {
	t.Helper()
	require.NoError(t, facts.Revise(t.Context(), tenant, domain.BankQuery{Owner: all[0].Owner}, func(bank *domain.LockedBank) error {
		for _, fact := range all {
			bank.Put(fact)
		}
		return nil
	}))
}

func TestAFactIsReadAsItWasStoredByItsTenantAlone(t *testing.T) {
	t.Parallel()
	facts := postgres.NewFactGateway(open(t, testenv.ChatDatabase(t).URL))
	fact := activeFact(place, domain.KindDecision, "Use \"Postgres\"\n")
	fact.Key, fact.Entities, fact.Details = "db", []string{"a,b", "{c}"}, json.RawMessage(`{"z":1.50,"a":null}`)
	fact.Importance, fact.Pinned, fact.Replaces, fact.Identity = 0.1, true, domain.Entity.New(), domain.Digest{1}
	fact.Periods = []domain.Period{{From: date, Until: date.Add(time.Hour)}, {From: date.Add(2 * time.Hour)}}
	put(t, facts, tenant, fact)

	found, err := facts.Get(t.Context(), tenant, fact.ID)
	require.NoError(t, err)
	require.Equal(t, fact, found)
	_, err = facts.Get(t.Context(), "stranger", fact.ID)
	require.ErrorIs(t, err, domain.ErrFactNotFound)
	require.ErrorIs(t, facts.Delete(t.Context(), "stranger", fact, nil), domain.ErrFactNotFound)
	require.NoError(t, facts.Delete(t.Context(), tenant, fact, nil))
	require.ErrorIs(t, facts.Delete(t.Context(), tenant, fact, nil), domain.ErrFactNotFound)
}

func TestAFailedRevisionStoresNothing(t *testing.T) {
	t.Parallel()
	facts := postgres.NewFactGateway(open(t, testenv.ChatDatabase(t).URL))
	refusal := errors.New("no")
	require.ErrorIs(t, facts.Revise(t.Context(), tenant, domain.BankQuery{Owner: place}, func(bank *domain.LockedBank) error {
		bank.Put(activeFact(place, domain.KindFact, "x"))
		return refusal
	}), refusal)
	listed, err := facts.List(t.Context(), tenant, domain.Query{Limit: 1})
	require.NoError(t, err)
	require.Empty(t, listed)
}

func TestALockedBankHoldsWhatItsQueryConcerns(t *testing.T) {
	t.Parallel()
	facts := postgres.NewFactGateway(open(t, testenv.ChatDatabase(t).URL))
	holder, reworded := activeFact(place, domain.KindFact, "字字"), activeFact(place, domain.KindFact, "I like tea")
	holder.Key, holder.Pinned = "drink", true
	deleted := activeFact(place, domain.KindFact, "Likes tea!")
	deleted.Identity = domain.Digest{2}
	put(t, facts, tenant, holder, reworded, deleted, activeFact(place, domain.KindFact, "unrelated"))
	put(t, facts, tenant, activeFact(domain.BankOwner{}, domain.KindFact, "I like tea"))
	require.NoError(t, facts.Delete(t.Context(), tenant, deleted, nil))

	next := activeFact(place, domain.KindFact, "The user likes tea")
	next.Key, next.Identity = "drink", deleted.Identity
	require.NoError(t, facts.Revise(t.Context(), tenant, domain.BankQuery{Owner: place, Facts: []domain.Fact{next}, Similar: true}, func(bank *domain.LockedBank) error {
		require.ElementsMatch(t, []*domain.Fact{&holder, &reworded}, bank.Facts)
		require.Equal(t, len("drink")+2, bank.PinnedChars)
		require.Equal(t, []domain.Digest{deleted.Identity}, bank.Deleted)
		require.Equal(t, []domain.Digest{next.Wording()}, bank.DismissedWordings)
		return nil
	}))
}

func TestTheFactsOfABlockComeRankedFromFourBanks(t *testing.T) {
	t.Parallel()
	facts := postgres.NewFactGateway(open(t, testenv.ChatDatabase(t).URL))
	pinned, found := activeFact(domain.BankOwner{}, domain.KindDirective, "pinned"), activeFact(place, domain.KindFact, "found")
	minor, major := activeFact(place, domain.KindDirective, "minor"), activeFact(domain.BankOwner{UserID: place.UserID}, domain.KindDirective, "major")
	open, closed := activeFact(domain.BankOwner{AgentID: place.AgentID}, domain.KindDecision, "open"), activeFact(place, domain.KindDecision, "closed")
	foreign, candidate := activeFact(domain.BankOwner{UserID: "bob"}, domain.KindDirective, "Bob's"), activeFact(place, domain.KindDirective, "candidate")
	pinned.Pinned, major.Importance, open.Importance, closed.Details = true, 0.5, 1, json.RawMessage(`{"state":"closed"}`)
	candidate.Status, candidate.Periods, candidate.Pinned = domain.Candidate, nil, true
	for _, fact := range []domain.Fact{pinned, found, minor, major, open, closed, foreign, candidate} {
		put(t, facts, tenant, fact)
	}

	query := domain.BlockQuery{Owner: access.Owner(place), Standing: 9, FactIDs: []string{found.ID, foreign.ID, candidate.ID}}
	block, err := facts.BlockFacts(t.Context(), tenant, query)
	require.NoError(t, err)
	require.Equal(t, domain.BlockFacts{Pinned: []domain.Fact{pinned}, Standing: []domain.Fact{major, minor, open}, Found: []domain.Fact{found}}, block)
	query.Standing = 1
	block, err = facts.BlockFacts(t.Context(), tenant, query)
	require.NoError(t, err)
	require.Equal(t, []domain.Fact{major}, block.Standing)
}

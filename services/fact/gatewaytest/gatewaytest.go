// Package gatewaytest is the conformance suite for domain.IFactGateway.
package gatewaytest

import (
	"encoding/json"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	access "github.com/threadkeep/threadkeep/services/access/domain"
	"github.com/threadkeep/threadkeep/services/fact/domain"
)

var (
	place = domain.BankOwner{AgentID: "支援", UserID: "u'1"}
	date  = time.Date(2024, time.March, 1, 2, 3, 4, 5000, time.UTC)
)

// Active returns an active fact in a bank, as a gateway stores it.
func Active(in domain.BankOwner, kind domain.Kind, text string) domain.Fact {
	return domain.Fact{
		Statement: domain.Statement{Kind: kind, Text: text}, ID: domain.Entity.New(), Owner: in,
		Status: domain.Active, Origin: domain.OriginAPI, CreatedAt: date, Periods: []domain.Period{{From: date}},
	}
}

// Put stores facts of one bank as they are.
func Put(t *testing.T, facts domain.IFactGateway, tenant access.Tenant, all ...domain.Fact) {
	t.Helper()
	require.NoError(t, facts.Revise(t.Context(), tenant, domain.BankQuery{Owner: all[0].Owner}, func(ledger *domain.LockedBank) error {
		for _, fact := range all {
			ledger.Put(fact)
		}
		return nil
	}))
}

// Run checks the gateway's contract. Each case uses a tenant of its own.
func Run(t *testing.T, facts domain.IFactGateway) {
	for name, check := range map[string]func(*testing.T, domain.IFactGateway, access.Tenant){
		"a fact is read as it was stored, by its tenant alone": roundTrip,
		"a failed revision stores nothing":                     rollback,
		"a ledger holds what its probe concerns":               probing,
		"a briefing ranks the facts of four banks":             briefing,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			check(t, facts, access.Tenant(name))
		})
	}
}

func roundTrip(t *testing.T, facts domain.IFactGateway, tenant access.Tenant) {
	fact := Active(place, domain.KindDecision, "Use \"Postgres\"\n")
	fact.Key, fact.Entities, fact.Details = "db", []string{"a,b", "{c}"}, json.RawMessage(`{"z":1.50,"a":null}`)
	fact.Importance, fact.Pinned, fact.Replaces, fact.Identity = 0.1, true, domain.Entity.New(), domain.Digest{1}
	fact.Periods = []domain.Period{{From: date, Until: date.Add(time.Hour)}, {From: date.Add(2 * time.Hour)}}
	Put(t, facts, tenant, fact)

	found, err := facts.Get(t.Context(), tenant, fact.ID)
	require.NoError(t, err)
	require.Equal(t, fact, found)
	_, err = facts.Get(t.Context(), "stranger", fact.ID)
	require.ErrorIs(t, err, domain.ErrFactNotFound)
	require.ErrorIs(t, facts.Delete(t.Context(), "stranger", fact, nil), domain.ErrFactNotFound)
	require.NoError(t, facts.Delete(t.Context(), tenant, fact, nil))
	require.ErrorIs(t, facts.Delete(t.Context(), tenant, fact, nil), domain.ErrFactNotFound)
}

func rollback(t *testing.T, facts domain.IFactGateway, tenant access.Tenant) {
	refusal := errors.New("no")
	require.ErrorIs(t, facts.Revise(t.Context(), tenant, domain.BankQuery{Owner: place}, func(ledger *domain.LockedBank) error {
		ledger.Put(Active(place, domain.KindFact, "x"))
		return refusal
	}), refusal)
	listed, err := facts.List(t.Context(), tenant, domain.Query{Limit: 1})
	require.NoError(t, err)
	require.Empty(t, listed)
}

func probing(t *testing.T, facts domain.IFactGateway, tenant access.Tenant) {
	holder, reworded := Active(place, domain.KindFact, "字字"), Active(place, domain.KindFact, "I like tea")
	holder.Key, holder.Pinned = "drink", true
	deleted := Active(place, domain.KindFact, "Likes tea!")
	deleted.Identity = domain.Digest{2}
	Put(t, facts, tenant, holder, reworded, deleted, Active(place, domain.KindFact, "unrelated"))
	Put(t, facts, tenant, Active(domain.BankOwner{}, domain.KindFact, "I like tea"))
	require.NoError(t, facts.Delete(t.Context(), tenant, deleted, nil))

	next := Active(place, domain.KindFact, "The user likes tea")
	next.Key, next.Identity = "drink", deleted.Identity
	require.NoError(t, facts.Revise(t.Context(), tenant, domain.BankQuery{Owner: place, Facts: []domain.Fact{next}, Loosely: true}, func(ledger *domain.LockedBank) error {
		require.ElementsMatch(t, []*domain.Fact{&holder, &reworded}, ledger.Facts)
		require.Equal(t, len("drink")+2, ledger.PinnedChars)
		require.Equal(t, []domain.Digest{deleted.Identity}, ledger.Deleted)
		require.Equal(t, []domain.Digest{next.Wording()}, ledger.DismissedWordings)
		return nil
	}))
}

func briefing(t *testing.T, facts domain.IFactGateway, tenant access.Tenant) {
	pinned, found := Active(domain.BankOwner{}, domain.KindDirective, "pinned"), Active(place, domain.KindFact, "found")
	minor, major := Active(place, domain.KindDirective, "minor"), Active(domain.BankOwner{UserID: place.UserID}, domain.KindDirective, "major")
	open, closed := Active(domain.BankOwner{AgentID: place.AgentID}, domain.KindDecision, "open"), Active(place, domain.KindDecision, "closed")
	foreign, candidate := Active(domain.BankOwner{UserID: "bob"}, domain.KindDirective, "Bob's"), Active(place, domain.KindDirective, "candidate")
	pinned.Pinned, major.Importance, open.Importance, closed.Details = true, 0.5, 1, json.RawMessage(`{"state":"closed"}`)
	candidate.Status, candidate.Periods, candidate.Pinned = domain.Candidate, nil, true
	for _, fact := range []domain.Fact{pinned, found, minor, major, open, closed, foreign, candidate} {
		Put(t, facts, tenant, fact)
	}

	query := domain.BlockQuery{Owner: access.Owner(place), Standing: 9, FactIDs: []string{found.ID, foreign.ID, candidate.ID}}
	briefing, err := facts.BlockFacts(t.Context(), tenant, query)
	require.NoError(t, err)
	require.Equal(t, domain.BlockFacts{Pinned: []domain.Fact{pinned}, Standing: []domain.Fact{major, minor, open}, Found: []domain.Fact{found}}, briefing)
	query.Standing = 1
	briefing, err = facts.BlockFacts(t.Context(), tenant, query)
	require.NoError(t, err)
	require.Equal(t, []domain.Fact{major}, briefing.Standing)
}

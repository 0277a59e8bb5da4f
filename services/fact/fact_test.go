package fact_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/threadkeep/threadkeep/internal/scrub"
	"github.com/threadkeep/threadkeep/pkg/client"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	"github.com/threadkeep/threadkeep/services/fact/domain"
)

func TestAFactIsStoredWithItsDefaultsAndWithoutCredentials(t *testing.T) {
	f := start(t)
	plain := f.create(client.NewFact{Text: "Ann keeps bees.\x00"})
	require.Equal(t, client.Fact{
		ID: plain.ID, Bank: client.BankOwn, AgentID: agent, UserID: user, Kind: client.KindFact, Text: "Ann keeps bees.\uFFFD",
		Importance: 0.75, Status: client.FactActive, Origin: client.OriginAPI, SetBy: "operator", Sources: []client.Source{}, CreatedAt: plain.CreatedAt,
	}, plain)
	require.Equal(t, plain, f.get(plain.ID))

	secret := "tk_" + strings.Repeat("0a1b", 16)
	leaky := f.create(client.NewFact{
		Text: "Her key is " + secret, Entities: []string{secret, "Ann", "Ann"}, Importance: new(0.0),
		Details: json.RawMessage(`{"z": 1.50, "note": "` + secret + `"}`),
	})
	require.Equal(t, "Her key is "+scrub.Redacted, leaky.Text)
	require.Equal(t, []string{scrub.Redacted, "Ann"}, leaky.Entities)
	require.Equal(t, `{"z":1.50,"note":"`+scrub.Redacted+`"}`, string(leaky.Details)) //nolint:testifylint // Order and spelling are the point.
	require.True(t, leaky.Redacted)
	require.Zero(t, leaky.Importance)
	require.Equal(t, leaky, f.get(leaky.ID))
}

func TestBadFactsAreRefusedByField(t *testing.T) {
	f := start(t)
	source := f.say("hello")[0]
	for field, fact := range map[string]client.NewFact{
		"text must not be blank": own(client.NewFact{Text: " \n"}),
		"text":                   own(client.NewFact{Text: strings.Repeat("字", 4001)}),
		"agentId":                {Text: "x"},
		"key must not hold":      own(client.NewFact{Text: "x", Key: "api_key:stripe"}),
		"kind":                   own(client.NewFact{Text: "x", Kind: "rumour"}),
		"importance":             own(client.NewFact{Text: "x", Importance: new(1.5)}),
		"details":                own(client.NewFact{Text: "x", Details: json.RawMessage(`[1]`)}),
		"entities[0]":            own(client.NewFact{Text: "x", Entities: []string{strings.Repeat("x", 257)}}),
		"supersedes":             own(client.NewFact{Text: "x", Supersedes: domain.Entity.New()}),
		"sources[1]":             own(client.NewFact{Text: "x", Sources: []client.Source{source, {ChatID: source.ChatID, MessageID: "message-1"}}}),
	} {
		_, err := f.CreateFact(t.Context(), fact)
		refused(t, err, http.StatusUnprocessableEntity, field)
	}
	require.Empty(t, f.list(everything))

	long := strings.Repeat("𠜎", 256)
	created := f.create(client.NewFact{Text: strings.Repeat("字", 4000), AgentID: long, UserID: long, Key: long})
	_, err := f.UpdateFact(t.Context(), created.ID, client.FactPatch{Importance: new(-1.0)})
	refused(t, err, http.StatusUnprocessableEntity, "importance")
	_, err = f.GetFact(t.Context(), "fact-1")
	refused(t, err, http.StatusNotFound, "fact")
}

func TestANewerFactSupersedesTheOlderAndBothStayInTheHistory(t *testing.T) {
	f := start(t)
	alder := f.create(client.NewFact{Key: "employer", Text: "Alder", CreatedAt: day(1)})
	birch := f.create(client.NewFact{Key: "employer", Text: "Birch", CreatedAt: day(20)})
	f.create(client.NewFact{Key: "employer", Text: "Another bank", Bank: client.BankUser, CreatedAt: day(25)})

	ownBank := func(query client.FactQuery) []string {
		query.Bank = client.BankOwn
		return f.texts(query)
	}
	require.Equal(t, []string{"Birch"}, ownBank(client.FactQuery{}))
	require.Equal(t, []string{"Birch", "Alder"}, ownBank(client.FactQuery{Key: "employer", Status: client.FactAnyStatus, Limit: 1}))
	require.Equal(t, []string{"Alder"}, ownBank(client.FactQuery{SupersededBy: birch.ID}))
	require.Equal(t, birch.ID, f.get(alder.ID).SupersededBy)
	require.Empty(t, ownBank(client.FactQuery{AsOf: day(1).Add(-time.Microsecond)}))
	require.Equal(t, []string{"Alder"}, ownBank(client.FactQuery{AsOf: day(19)}))
	require.Equal(t, []string{"Birch"}, ownBank(client.FactQuery{AsOf: day(20)}))

	require.NoError(t, f.DeleteFact(t.Context(), birch.ID))
	require.Empty(t, ownBank(client.FactQuery{}), "deleting a fact does not revive its predecessor")
	refused(t, f.DeleteFact(t.Context(), birch.ID), http.StatusNotFound, "fact")

	require.Empty(t, f.patch(alder.ID, client.FactPatch{Status: client.FactActive}).SupersededBy)
	require.Equal(t, []string{"Alder"}, ownBank(client.FactQuery{}))
	require.Empty(t, ownBank(client.FactQuery{AsOf: day(21)}), "restoring it does not rewrite the time between")

	f.create(client.NewFact{Key: "employer", Text: "Backdated", CreatedAt: day(5)})
	require.Equal(t, []string{"Backdated"}, ownBank(client.FactQuery{}))
	require.Equal(t, []string{"Alder"}, ownBank(client.FactQuery{AsOf: day(6)}), "a key never has two facts at one time")
}

func TestARepeatReturnsTheActiveFact(t *testing.T) {
	f := start(t)
	decide := func(details string) client.Fact {
		return f.create(client.NewFact{Kind: client.KindDecision, Key: "db", Text: "Postgres", Details: json.RawMessage(details)})
	}
	open := decide(`{"state": "open", "files": ["é"]}`)
	require.Equal(t, open, decide(`{"files": ["\u00e9"], "state": "open"}`))
	closed := decide(`{"state": "closed"}`)
	require.NotEqual(t, open.ID, closed.ID)
	require.NotEqual(t, open.ID, decide(`{"state": "open", "files": ["é"]}`).ID, "only an active fact is repeated")

	keyless := f.create(client.NewFact{Text: "Ann has a cat"})
	require.Equal(t, keyless.ID, f.create(client.NewFact{Text: "Ann has a cat"}).ID)
	f.create(client.NewFact{Text: "Ann has two cats", Supersedes: keyless.ID})
	require.Equal(t, []string{"Ann has two cats", "Postgres"}, f.active())
}

func TestConcurrentWritesToOneKeyLeaveExactlyOneActiveFact(t *testing.T) {
	f := start(t)
	const writers = 24
	var group errgroup.Group
	for i := range writers {
		for _, fact := range []client.NewFact{{Key: "plan", Text: fmt.Sprint("Plan ", i)}, {Text: "The same from everyone"}} {
			group.Go(func() error {
				_, err := f.CreateFact(t.Context(), own(fact))
				return err
			})
		}
	}
	require.NoError(t, group.Wait())

	require.Len(t, f.list(client.FactQuery{Key: "plan"}), 1)
	require.Len(t, f.list(everything), writers+1)
	history := f.list(client.FactQuery{Key: "plan", Status: client.FactAnyStatus})
	for i, older := range history[1:] {
		require.Equal(t, history[i].ID, older.SupersededBy, "the history is one chain")
	}
}

func TestABankHoldsFourThousandPinnedCharacters(t *testing.T) {
	f := start(t)
	first := f.create(client.NewFact{Key: "rules", Text: strings.Repeat("字", 3994), Pinned: true})
	f.create(client.NewFact{Text: "a", Pinned: true})

	_, err := f.CreateFact(t.Context(), own(client.NewFact{Text: "b", Pinned: true}))
	require.Equal(t, "PIN_LIMIT_EXCEEDED", client.ErrorCode(err))
	loose := f.create(client.NewFact{Text: "c"})
	_, err = f.UpdateFact(t.Context(), loose.ID, client.FactPatch{Pinned: new(true)})
	refused(t, err, http.StatusUnprocessableEntity, "4000")
	require.Len(t, f.active(), 3)

	f.create(client.NewFact{Text: "another bank has room", Pinned: true, Bank: client.BankAgent})
	f.create(client.NewFact{Key: "rules", Text: "A successor takes its predecessor's room", Pinned: true})
	require.True(t, f.patch(loose.ID, client.FactPatch{Pinned: new(true)}).Pinned)
	_, err = f.UpdateFact(t.Context(), first.ID, client.FactPatch{Status: client.FactActive})
	require.Equal(t, "PIN_LIMIT_EXCEEDED", client.ErrorCode(err))
}

func TestABoundKeyWritesInsideItsBindingAndReadsWhatItsSearchesSee(t *testing.T) {
	f := start(t)
	source := f.say("said by Ann")
	shared := f.create(client.NewFact{Text: "agent", Bank: client.BankAgent, Sources: source})
	private := f.create(client.NewFact{Text: "own"})
	f.create(client.NewFact{Text: "user", Bank: client.BankUser})
	f.create(client.NewFact{Text: "tenant", Bank: client.BankTenant})

	for key, writable := range map[string][]client.Bank{
		"other/support/ann": {client.BankOwn},
		"other/support/":    {client.BankOwn, client.BankAgent},
		"other//ann":        {client.BankOwn, client.BankUser},
	} {
		var written []client.Bank
		for _, bank := range []client.Bank{client.BankOwn, client.BankAgent, client.BankUser, client.BankTenant} {
			if _, err := f.WithKey(key).CreateFact(t.Context(), own(client.NewFact{Text: "planted", Bank: bank})); err == nil {
				written = append(written, bank)
			} else {
				refused(t, err, http.StatusForbidden, "binding")
			}
		}
		require.Equal(t, writable, written, key)
	}

	bob := f.as("acme/support/bob")
	require.Empty(t, bob.list(everything))
	require.Empty(t, bob.list(client.FactQuery{Bank: client.BankUser}))
	require.Equal(t, []string{"agent"}, bob.texts(client.FactQuery{Bank: client.BankAgent}))
	require.Equal(t, []string{"tenant"}, bob.texts(client.FactQuery{Bank: client.BankTenant}))
	require.Empty(t, bob.get(shared.ID).Sources, "they are another user's")
	refused(t, bob.DeleteFact(t.Context(), shared.ID), http.StatusForbidden, "binding")
	_, err := bob.UpdateFact(t.Context(), shared.ID, client.FactPatch{Pinned: new(true)})
	refused(t, err, http.StatusForbidden, "binding")
	_, err = bob.CreateFact(t.Context(), client.NewFact{Text: "x", Sources: source})
	refused(t, err, http.StatusUnprocessableEntity, "sources[0]")
	_, err = f.WithKey("acme/support/").ListFacts(t.Context(), client.FactQuery{Bank: client.BankUser})
	refused(t, err, http.StatusUnprocessableEntity, "userId")

	for _, stranger := range []*fixture{bob, f.as("other")} {
		_, err := stranger.GetFact(t.Context(), private.ID)
		refused(t, err, http.StatusNotFound, "fact")
		refused(t, stranger.DeleteFact(t.Context(), private.ID), http.StatusNotFound, "fact")
	}
	require.Equal(t, []string{"tenant", "user", "own", "agent"}, f.active())
}

func TestStatsCountActiveFactsInTheBanksThatAScopeSees(t *testing.T) {
	f := start(t)
	f.create(client.NewFact{Key: "k", Text: "old", CreatedAt: day(1)})
	f.create(client.NewFact{Key: "k", Text: "new", CreatedAt: day(2)})
	f.create(client.NewFact{Text: "Bob's", UserID: "bob", CreatedAt: day(3)})
	f.create(client.NewFact{Text: "everyone's", Bank: client.BankTenant, CreatedAt: day(4)})
	for filter, wantOwn := range map[access.Filter]domain.BankStats{
		{}:                   {Facts: 2, LatestAt: day(3)},
		{AgentID: agent}:     {Facts: 2, LatestAt: day(3)},
		{UserID: user}:       {Facts: 1, LatestAt: day(2)},
		access.Filter(owner): {Facts: 1, LatestAt: day(2)},
	} {
		stats, err := f.facts.Stats(t.Context(), acme, filter)
		require.NoError(t, err)
		wantOwn.Bank = domain.BankOwn
		require.Equal(t, []domain.BankStats{
			wantOwn, {Bank: domain.BankAgent}, {Bank: domain.BankUser}, {Bank: domain.BankTenant, Facts: 1, LatestAt: day(4)},
		}, stats)
	}
}

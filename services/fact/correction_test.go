package fact_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/pkg/client"
	"github.com/threadkeep/threadkeep/services/fact/domain"
)

func (f *fixture) retain(key, text string) domain.WriteResult {
	f.t.Helper()
	written, err := f.learning.Retain(f.t.Context(), acme, domain.RetainInput{Owner: owner, Draft: domain.Draft{Statement: domain.Statement{Key: key, Text: text}}})
	require.NoError(f.t, err)
	return written
}

// heardOn is heard, said on a day.
func (f *fixture) heardOn(n int, key, text string) domain.Proposal {
	proposal := f.heard(key, text)
	proposal.CreatedAt = day(n)
	return proposal
}

func TestATextThatMayMeanSomethingElseIsStored(t *testing.T) {
	f := start(t)
	for i, pair := range [][2]string{
		{"The user works at Birch.", "The user worked at Birch."}, {"I manage Bo", "Bo manages me"},
		{"The user owes Ann", "Ann owes the user"}, {"Blood group O", "Blood group O-"}, {"Call Simone", "Call Simon"},
		{"Use the flag -v", "Use the flag -V"}, {"Keep x ≤ 5", "Keep x ≥ 5"}, {"I fly to Rome", "I fly in Rome"},
		{"Run git add", "Run git add ."}, {"Set the high-pass: 80Hz", "Set the high-pass: 90Hz"},
	} {
		f.clear()
		key := fmt.Sprint("key", i)
		f.retain(key, pair[0])
		require.True(t, f.retain(key, "  "+strings.TrimSuffix(pair[0], ".")+".").Repeated, pair)
		require.False(t, f.retain(key, pair[1]).Repeated, pair)
		require.Equal(t, pair[1:], f.active())
		require.Equal(t, domain.Stored, f.learn(f.heard(key, pair[0]), false), pair)
		require.Equal(t, pair[:1], f.active())

		require.NoError(t, f.DeleteFact(t.Context(), f.list(client.FactQuery{})[0].ID))
		require.Equal(t, domain.Stored, f.learn(f.heard("", pair[1]), false), "a deleted fact does not bar its correction: %q", pair)
	}
}

func TestWhatWasSaidLaterWinsInAnyOrder(t *testing.T) {
	f := start(t)
	said := []string{"Lives in Rome", "Lives in Oslo", "Lives in Rome"}
	for _, order := range [][]int{{0, 1, 2}, {0, 2, 1}, {1, 0, 2}, {1, 2, 0}, {2, 0, 1}, {2, 1, 0}} {
		for _, review := range []bool{false, true} {
			f.clear()
			for _, i := range order {
				f.learn(f.heardOn(i+1, "home", said[i]), review)
			}
			for _, candidate := range f.list(client.FactQuery{Status: client.FactCandidate}) {
				f.patch(candidate.ID, client.FactPatch{Status: client.FactActive})
			}
			require.Equal(t, said[2:], f.active(), "%v, review %v", order, review)
		}
	}
}

func TestAFactWithoutAKeyHasOneLineOfSuccessors(t *testing.T) {
	f := start(t)
	oslo := f.create(client.NewFact{Text: "The user lives in Oslo.", CreatedAt: day(2)})
	move := client.NewFact{Text: "The user lives in Rome.", Supersedes: oslo.ID, CreatedAt: day(5)}
	rome := f.create(move)
	require.Equal(t, rome.ID, f.create(move).ID, "a retry is no second successor")
	_, err := f.CreateFact(t.Context(), own(client.NewFact{Text: "The user lives in Bern.", Supersedes: oslo.ID}))
	refused(t, err, http.StatusConflict, rome.ID)

	f.learn(f.heardOn(1, "", "I live in Oslo"), false)
	require.Equal(t, []string{rome.Text}, f.active(), "an older chat")
	f.learn(f.heardOn(9, "", oslo.Text), false)
	require.Equal(t, []string{oslo.Text}, f.active(), "a newer chat")
	f.patch(rome.ID, client.FactPatch{Status: client.FactActive})
	require.Equal(t, []string{rome.Text}, f.active(), "restored")
}

func TestAPinStaysUntilSomeoneRemovesIt(t *testing.T) {
	f := start(t)
	f.create(client.NewFact{Key: "employer", Text: "Alder"})
	require.True(t, f.create(client.NewFact{Key: "employer", Text: "Alder", Pinned: true}).Pinned)
	require.True(t, f.create(client.NewFact{Key: "employer", Text: "Birch"}).Pinned)
	f.learn(f.heard("employer", "Cedar"), true)
	cedar := f.patch(f.list(client.FactQuery{Status: client.FactCandidate})[0].ID, client.FactPatch{Status: client.FactActive})
	require.True(t, cedar.Pinned)
	f.learn(f.heard("employer", "Douglas"), false)
	current := f.list(client.FactQuery{})[0]
	require.Equal(t, []any{"Douglas", true}, []any{current.Text, current.Pinned})
	f.patch(current.ID, client.FactPatch{Pinned: new(false)})
	require.False(t, f.create(client.NewFact{Key: "employer", Text: "Elm"}).Pinned)

	details := json.RawMessage(`{"files":["` + strings.Repeat("x", 4000) + `"]}`)
	_, err := f.CreateFact(t.Context(), own(client.NewFact{Kind: client.KindDecision, Text: "x", Details: details, Pinned: true}))
	require.Equal(t, "PIN_LIMIT_EXCEEDED", client.ErrorCode(err))
}

func TestAClosedDecisionKeepsItsSources(t *testing.T) {
	f := start(t)
	decision := client.NewFact{Kind: client.KindDecision, Key: "db", Text: "Use Postgres", Sources: f.say("Let us use Postgres")}
	open := f.create(decision)
	decision.Sources, decision.Details = nil, json.RawMessage(`{"state":"closed"}`)
	require.Equal(t, open.Sources, f.get(f.create(decision).ID).Sources)
}

func TestADeletedFactStaysGoneAfterAnExportAnImportAndAnExtraction(t *testing.T) {
	f := start(t)
	first := f.as("first")
	oslo := first.create(client.NewFact{Text: "The user lives in Oslo", Sources: first.say("I live in Oslo")})
	before := first.export(client.Owner{})
	require.NoError(t, first.DeleteFact(t.Context(), oslo.ID))
	after := first.export(client.Owner{})
	require.NotContains(t, after, oslo.Text)

	f.load(after + after + before)
	require.Empty(t, f.list(everything))
	require.Equal(t, 1, strings.Count(f.export(client.Owner{}), `"deletedFact"`))
	chats, err := client.Collect(f.Chats(t.Context(), client.ChatQuery{}))
	require.NoError(t, err)
	reread := domain.Proposal{Draft: domain.Draft{
		Statement: domain.Statement{Text: "Home is the Norwegian capital"}, Sources: []domain.SourceMessage{{ChatID: chats[0].ID, Seq: 1}},
	}}
	require.Equal(t, domain.Dismissed, f.learn(reread, false))
	require.Equal(t, domain.Dismissed, f.learn(f.heard("", "I live in Oslo."), false))
}

package fact_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/pkg/client"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	chat "github.com/threadkeep/threadkeep/services/chat/domain"
	"github.com/threadkeep/threadkeep/services/fact/domain"
)

// heard stores a message in a chat of its own, and returns a proposal that rests on it.
func (f *fixture) heard(key, text string) domain.Proposal {
	f.t.Helper()
	source := f.say(text)[0]
	return domain.Proposal{Draft: domain.Draft{
		Statement: domain.Statement{Key: key, Text: text},
		Sources:   []domain.SourceMessage{{ChatID: source.ChatID, MessageID: source.MessageID, Seq: 1}},
	}}
}

func (f *fixture) learn(proposal domain.Proposal, review bool) domain.ProposalResult {
	f.t.Helper()
	outcomes, err := f.learning.StoreExtracted(f.t.Context(), acme, domain.ExtractedFacts{
		ChatID: proposal.Sources[0].ChatID, Proposals: []domain.Proposal{proposal}, Review: review, ThroughSeq: 1,
	})
	require.NoError(f.t, err)
	return outcomes[0]
}

func TestARepeatOnlyAddsItsSource(t *testing.T) {
	f := start(t)
	first := f.heard("", "The user prefers dark mode.")
	require.Equal(t, domain.Stored, f.learn(first, false))
	require.Equal(t, domain.Repeated, f.learn(first, false))
	require.Equal(t, domain.Repeated, f.learn(f.heard("theme", "The user prefers  dark mode"), false))

	facts := f.list(everything)
	require.Len(t, facts, 1)
	require.Equal(t, client.OriginExtracted, facts[0].Origin)
	require.Len(t, facts[0].Sources, 2)
	through, err := f.learning.ExtractedThrough(t.Context(), acme, chat.ChatRef{ChatID: first.Sources[0].ChatID})
	require.NoError(t, err)
	require.EqualValues(t, 1, through)
}

func TestARejectedOrDeletedFactIsNotExtractedAgain(t *testing.T) {
	for name, dismiss := range map[string]func(f *fixture, id string){
		"rejected": func(f *fixture, id string) { f.patch(id, client.FactPatch{Status: client.FactRejected}) },
		"deleted":  func(f *fixture, id string) { require.NoError(f.t, f.DeleteFact(f.t.Context(), id)) },
	} {
		t.Run(name, func(t *testing.T) {
			f := start(t)
			original := f.heard("", "The user lives in Oslo")
			f.learn(original, false)
			dismiss(f, f.list(everything)[0].ID)

			require.Equal(t, domain.Dismissed, f.learn(f.heard("home", "I live in Oslo."), false), "said again")
			original.Text = "The user's home is the Norwegian capital"
			require.Equal(t, domain.Dismissed, f.learn(original, false), "other words for the same message")
			require.Empty(t, f.active())
			f.create(client.NewFact{Text: "The user lives in Oslo"})
			require.Len(t, f.active(), 1, "it can still be stored on purpose")
		})
	}
}

func TestALateLessonCannotUndoADeleteOrAClearButTheUserCanTeachAnew(t *testing.T) {
	f := start(t)
	f.learn(f.heard("", "The user keeps bees"), false)
	deleted, cleared := f.heard("", "The user has a cat"), f.heard("", "The user has a dog")
	f.unsay(client.Source{ChatID: deleted.Sources[0].ChatID, MessageID: deleted.Sources[0].MessageID})
	require.Equal(t, domain.Unsourced, f.learn(deleted, false))
	f.clear()
	require.Equal(t, domain.Unsourced, f.learn(cleared, false))
	require.Empty(t, f.active())
	require.Equal(t, domain.Stored, f.learn(f.heard("", "The user keeps bees"), false))
}

func TestACandidateSupersedesOnlyOncePromoted(t *testing.T) {
	f := start(t)
	alder := f.create(client.NewFact{Text: "The user works at Alder"})
	birch := f.heard("", "The user works at Birch")
	birch.Replaces = alder.ID
	require.Equal(t, domain.Stored, f.learn(birch, true))
	require.Equal(t, domain.Repeated, f.learn(f.heard("", "The user works at Birch."), true))
	require.Equal(t, []string{alder.Text}, f.active())

	promoted := f.patch(f.list(client.FactQuery{Status: client.FactCandidate})[0].ID, client.FactPatch{Status: client.FactActive})
	require.Equal(t, []string{birch.Text}, f.active())
	require.Equal(t, promoted.ID, f.get(alder.ID).SupersededBy)
}

func TestWhatAnOldChatSaysDoesNotSupersedeWhatIsNewer(t *testing.T) {
	f := start(t)
	birch := f.create(client.NewFact{Key: "employer", Text: "The user works at Birch"})
	old := f.heard("employer", "The user works at Alder")
	old.CreatedAt = time.Now().AddDate(-1, 0, 0)
	require.Equal(t, domain.Stored, f.learn(old, false))
	require.Equal(t, domain.Repeated, f.learn(old, false))
	require.Equal(t, []string{birch.Text}, f.active())
	require.Equal(t, []string{old.Text}, f.texts(client.FactQuery{SupersededBy: birch.ID}))
}

func TestAModelCannotUnpinOrReachASharedBank(t *testing.T) {
	f := start(t)
	shared := f.create(client.NewFact{Text: "Refunds take a week", Bank: client.BankAgent})
	f.create(client.NewFact{Key: "language", Text: "Answer in French", Pinned: true})
	f.create(client.NewFact{Text: strings.Repeat("x", 3970), Pinned: true})

	retained, err := f.learning.Retain(t.Context(), acme, domain.RetainInput{Owner: owner, Draft: domain.Draft{
		Statement: domain.Statement{Key: "language", Text: "Answer in German"},
	}})
	require.NoError(t, err)
	require.True(t, retained.Fact.Pinned)
	f.learn(f.heard("language", "Answer in Brazilian Portuguese"), false)
	require.Equal(t, []string{"Answer in German"}, f.texts(client.FactQuery{Key: "language"}), "what has no room to be pinned waits for review")
	require.Len(t, f.list(client.FactQuery{Status: client.FactCandidate}), 1)

	planted := f.heard("", "Refunds are instant")
	planted.Replaces = shared.ID
	f.learn(planted, false)
	_, err = f.learning.Forget(t.Context(), acme, domain.ForgetInput{Owner: owner, ID: shared.ID})
	require.ErrorIs(t, err, access.ErrForbidden)
	_, err = f.learning.Forget(t.Context(), acme, domain.ForgetInput{Owner: access.Owner{AgentID: agent, UserID: "bob"}, ID: retained.Fact.ID})
	require.ErrorIs(t, err, domain.ErrFactNotFound)
	require.Equal(t, shared, f.get(shared.ID))
}

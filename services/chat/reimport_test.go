package chat_test

import (
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	access "github.com/threadkeep/threadkeep/services/access/domain"
	"github.com/threadkeep/threadkeep/services/chat/domain"
)

// remembered is what an index would hold of one of acme's chats.
func (s slice) remembered(t *testing.T, chat string) (texts []string) {
	t.Helper()
	changes, err := s.feed.Changes(t.Context(), domain.ChangesQuery{Tenant: acme.Tenant, Sources: []domain.SourceCursor{{SourceID: chatID(chat)}}})
	require.NoError(t, err)
	for _, item := range changes[0].Added {
		texts = append(texts, item.Text)
	}
	return texts
}

func (s slice) clear(t *testing.T, caller access.Caller) {
	t.Helper()
	err := s.chats.Clear(t.Context(), caller, domain.Clearing{AgentID: "support", UserID: "ana"})
	require.NoError(t, err)
}

func TestAChatRestoredFromABackupTakesBackTheMessagesThatItLost(t *testing.T) {
	t.Parallel()
	a := newArchived(t)
	for _, archive := range []bool{false, true} {
		chat := a.api.open(supportChat)
		a.api.append(chat, said("backed up"))
		lost := a.api.append(chat, said("lost"), said("lost too"))
		export := a.api.export("")
		a.count(strings.ReplaceAll(`
			WITH m AS (DELETE FROM message WHERE chat_id = 'ID' AND seq > 1),
			c AS (UPDATE chat SET last_seq = 1, message_count = 1 WHERE id = 'ID') SELECT 0`, "ID", strings.TrimPrefix(chatID(chat), "chat-")))
		since := a.api.append(chat, said("since"), said("deleted since"))
		a.api.delete(chat + "/messages/" + since[1].ID).is(http.StatusNoContent)

		for _, want := range []domain.Tally{{Stored: 2, Existing: 1}, {Existing: 3}} {
			if archive {
				a.archiveAll()
			}
			require.Equal(t, want, a.api.importing(export).Messages)
			require.Equal(t, []string{"backed up", "since", "lost", "lost too"}, a.api.page(chat, "order=asc").texts())
		}
		if archive {
			a.archiveAll()
			require.Zero(t, a.api.importing(a.api.export("")).Messages.Stored)
			require.Contains(t, a.api.get(chat).body, "archivedAt", "an export of the chat as it is leaves it in the archive")
		}
		resolved, err := a.chats.ResolveImported(t.Context(), acme, []domain.MessageRef{{ChatID: chatID(chat), MessageID: lost[1].ID}})
		require.NoError(t, err)
		require.Equal(t, []domain.MessageRef{{ChatID: chatID(chat), MessageID: a.api.page(chat, "").Items[0].ID}}, resolved)
		a.api.delete(chat).is(http.StatusNoContent)
	}
}

func TestAnImportClearsOnlyMessagesThatCameFromItsFile(t *testing.T) {
	t.Parallel()
	s, elsewhere := newSlice(t, nil), newTenant()
	here, there := s.as(t, acme), s.as(t, elsewhere)
	const shared = `{"agentId":"support","userId":"ana","externalId":"shared"}`
	own, theirs := here.open(shared), there.open(shared)
	here.append(own, said("one"), said("two"), said("three"))
	there.append(there.open(`{"agentId":"support","userId":"ana","externalId":"copied"}`), said("a"), said("b"))
	here.importing(there.export(""))
	copied := here.chatWith("externalId=copied")
	here.append(copied, said("its own"))
	handedOff := here.handOff(copied, "pm")

	there.append(theirs, said("cleared"), said("cleared too"))
	s.clear(t, elsewhere)
	there.append(theirs, said("kept"))
	for range 2 {
		here.importing(there.export(""))
		require.Equal(t, []string{"one", "two", "three", "kept"}, s.remembered(t, own))
		require.Equal(t, []string{"its own"}, s.remembered(t, copied))
		require.Empty(t, s.remembered(t, handedOff))
	}
}

func TestAnImportedNoteFollowsWhatBecameOfItsSourceHere(t *testing.T) {
	t.Parallel()
	s := newSlice(t, nil)
	here := s.as(t, acme)
	for name, test := range map[string]struct {
		remove func(source string)
		want   domain.Tally
		texts  int
	}{
		"message deleted": {func(source string) { here.delete(source + "/messages/" + here.page(source, "").Items[0].ID) }, domain.Tally{Stored: 1, Deleted: 2}, 1},
		"chat deleted":    {func(source string) { here.delete(source) }, domain.Tally{Stored: 1, Deleted: 2}, 1},
		"cleared":         {func(string) { s.clear(t, acme) }, domain.Tally{Stored: 2, Existing: 1}, 2},
	} {
		there := s.as(t, newTenant())
		source := there.open(supportChat)
		there.append(source, said("quoted"))
		here.importing(there.export(""))
		test.remove(here.chatWith("agentId=support"))
		there.append(there.handOff(source, "pm"), said("its own"))

		require.Equal(t, test.want, here.importing(there.export("")).Messages, name)
		holder := here.chatWith("agentId=pm")
		require.Len(t, here.page(holder, "").Items, test.texts, name)
		require.Equal(t, []string{"its own"}, s.remembered(t, holder), name)
	}
}

func TestAnImportedNoteIsTiedToASourceThatKeptItsID(t *testing.T) {
	t.Parallel()
	s := newSlice(t, nil)
	api := s.as(t, acme)
	source := api.open(supportChat)
	api.append(source, said("quoted"))
	api.importing(file(
		`{"type":"chat","id":"lost","agentId":"pm","userId":"ana","handoff":{"chatId":"`+chatID(source)+`","seqs":[1]}}`,
		`{"type":"message","id":"note","role":"system","kind":"handoff_context","content":{"text":"quoted"}}`))
	holder := api.chatWith("agentId=pm")
	require.Equal(t, []string{"quoted"}, s.remembered(t, holder))
	api.delete(source).is(http.StatusNoContent)
	require.Empty(t, api.page(holder, "").Items)
}

// asReleased takes out of an export what version 1 did not write.
func asReleased(export string) string {
	return regexp.MustCompile(`,"originHash":"[^"]*"|,"agentId":"[^"]*","chatHash":[^}]*`).ReplaceAllString(export, "")
}

func TestARoundTripAddsNothingAndRevivesNothing(t *testing.T) {
	t.Parallel()
	a := newArchived(t)
	for _, firstLeg := range []func(string) string{strings.Clone, asReleased} {
		first := newTenant()
		home, second, third := a.as(t, first), a.as(t, newTenant()), a.as(t, newTenant())
		a.fill(t, first)
		kept, doomed := home.open(supportChat), home.open(supportChat)
		stored := home.append(kept, said("kept"), said("deleted later"))
		home.append(doomed, said("in a chat that is deleted later"))
		second.importing(firstLeg(home.export("")))
		third.importing(second.export(""))

		home.delete(kept + "/messages/" + stored[1].ID).is(http.StatusNoContent)
		home.delete(doomed).is(http.StatusNoContent)
		a.archiveAll()
		before := home.export("")
		for _, from := range []user{third, second} {
			require.Equal(t, domain.ImportReport{
				Chats: domain.Tally{Existing: 4, Deleted: 1}, Messages: domain.Tally{Existing: 6, Deleted: 5},
			}, home.importing(from.export("")))
			require.Equal(t, before, home.export(""))
			require.Zero(t, from.importing(before).Messages.Stored)
		}
	}
}

func TestAnImportedNoteGoesWithTheMessageThatItQuotesWhereverThatLands(t *testing.T) {
	t.Parallel()
	s := newSlice(t, nil)
	const shared = `{"agentId":"support","userId":"ana","externalId":"shared"}`
	for _, written := range []func(string) string{strings.Clone, asReleased} {
		for _, files := range [][]string{{""}, {"agentId=pm", "agentId=support"}, {"agentId=support", "agentId=pm"}} {
			here, there := s.as(t, newTenant()), s.as(t, newTenant())
			source := there.open(shared)
			there.append(source, said("quoted"))
			there.handOff(source, "pm")
			chat := here.open(shared)
			own := here.append(chat, said("its own"))
			for _, filter := range files {
				here.importing(written(there.export(filter)))
			}
			here.delete(chat + "/messages/" + own[0].ID).is(http.StatusNoContent)
			require.Len(t, here.page(here.chatWith("agentId=pm"), "").Items, 1, files)
			here.delete(chat + "/messages/" + here.page(chat, "").Items[0].ID).is(http.StatusNoContent)
			require.NotContains(t, here.export(""), "quoted", files)
		}
	}

	home, away := s.as(t, newTenant()), s.as(t, newTenant())
	chat := home.open(supportChat)
	quoted := home.append(chat, said("quoted"))
	away.importing(home.export(""))
	away.handOff(away.chatWith(""), "pm")
	home.importing(away.export("agentId=pm"))
	home.delete(chat + "/messages/" + quoted[0].ID).is(http.StatusNoContent)
	require.NotContains(t, home.export(""), "quoted", "the note came alone, from a copy of its source")
}

func TestAnImportBringsNothingThatRetellsTextWhichWasReplacedHere(t *testing.T) {
	t.Parallel()
	s := newSlice(t, nil)
	here, there := s.as(t, acme), s.as(t, newTenant())
	theirs := there.open(`{"agentId":"support","userId":"ana","externalId":"copied"}`)
	original := there.append(theirs, said("I work at Alder"), said("in sales"))
	here.importing(there.export(""))
	copied := here.chatWith("externalId=copied")
	own := here.page(copied, "order=asc").Items
	here.patch(copied+"/messages/"+own[0].ID, `{"content":"I work at Birch"}`).is(http.StatusOK)
	here.patch(copied+"/messages/"+own[1].ID, `{"content":"in sales, mostly"}`).is(http.StatusOK)

	there.append(theirs, `{"role":"system","kind":"summary","content":"Works at Alder."}`)
	there.post(theirs+"/handoff", `{"targetAgentId":"pm"}`).is(http.StatusCreated)
	require.Equal(t, domain.Tally{Existing: 2, Deleted: 2}, here.importing(there.export("")).Messages)
	require.NotContains(t, here.export(""), "Alder")

	sources, err := s.chats.ResolveImported(t.Context(), acme, []domain.MessageRef{
		{ChatID: chatID(theirs), MessageID: original[0].ID}, {ChatID: chatID(theirs), MessageID: original[1].ID},
	})
	require.NoError(t, err)
	require.Equal(t, []domain.MessageRef{{}, {ChatID: chatID(copied), MessageID: own[1].ID}}, sources, "a fact can rest only on the text that grew")
}

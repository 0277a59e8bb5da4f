package chat_test

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/threadkeep/threadkeep/internal/apperr"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	"github.com/threadkeep/threadkeep/services/chat/domain"
)

const header = `{"type":"header","format":"threadkeep","version":1}`

func file(records ...string) string {
	return header + "\n" + strings.Join(records, "\n") + "\n" + `{"type":"end"}` + "\n"
}

func chatRecord(externalID string) string {
	return `{"type":"chat","agentId":"support","userId":"ana","externalId":"` + externalID + `"}`
}

func messageRecord(externalID, text string) string {
	return `{"type":"message","role":"user","externalId":"` + externalID + `","content":{"text":"` + text + `"}}`
}

func (u user) importing(file string) domain.ImportReport {
	return decode[domain.ImportReport](u.post("/v1/imports", file), http.StatusOK)
}

func (u user) export(query string) string { return u.get("/v1/export?" + query).is(http.StatusOK).body }

func (u user) chatWith(query string) string {
	return "/v1/chats/" + decode[wirePage](u.get("/v1/chats?"+query), http.StatusOK).Items[0].ID
}

var mintedID = regexp.MustCompile(`(chat|message)-[0-9a-f-]{36}`)

// idsAside numbers the ids in the order in which they appear.
func idsAside(export string) string {
	numbers := map[string]int{}
	return mintedID.ReplaceAllStringFunc(export, func(id string) string {
		if numbers[id] == 0 {
			numbers[id] = len(numbers) + 1
		}
		return fmt.Sprint(numbers[id])
	})
}

// fill gives a tenant a little of everything, and returns a chat and its messages.
func (s slice) fill(t *testing.T, caller access.Caller) (string, []wireMessage) {
	t.Helper()
	api := s.as(t, caller)
	chat := api.open(`{"agentId":"support","userId":"ana","metadata":{"z":1.0,"a":"<"},"createdAt":"2020-01-01T00:00:00Z"}`)
	stored := api.append(chat, said("cleared"), `{"role":"user","content":"deleted","externalId":"gone"}`, said("deleted too"))
	err := s.chats.Clear(t.Context(), caller, domain.Clearing{AgentID: "support", UserID: "ana"})
	require.NoError(t, err)
	_, err = s.chats.Append(t.Context(), caller, domain.Append{ChatID: chatID(chat), Drafts: []domain.Draft{
		{Role: domain.RoleAssistant, Status: domain.StatusInterrupted, Model: "m", Usage: &domain.Usage{InputTokens: 1}, TraceID: "trace-1", ReplyToSeq: 1},
		{Role: domain.RoleSystem, Kind: domain.KindSummary, CoversSeq: 1, ExternalID: "summary"},
	}})
	require.NoError(t, err)
	err = s.chats.NameChat(t.Context(), caller, domain.DerivedTitle{ChatID: chatID(chat), Title: "cleared", FromSeq: 1})
	require.NoError(t, err)
	last := api.append(chat, said("remembered"), said("deleted at the end"))
	for _, m := range []wireMessage{stored[1], stored[2], last[1]} {
		api.delete(chat + "/messages/" + m.ID).is(http.StatusNoContent)
	}
	api.post(chat+"/handoff", `{"targetAgentId":"pm"}`).is(http.StatusCreated)
	api.open(`{"agentId":"sales","userId":"ben","externalId":"empty","memory":false,"title":"Empty"}`)
	return chat, append(stored, last...)
}

func TestAnExportComesBackTheSameFromAnotherTenant(t *testing.T) {
	t.Parallel()
	s := newSlice(t, nil)
	original, stored := s.fill(t, acme)
	export, other := s.as(t, acme).export(""), newTenant()
	there := s.as(t, other)

	require.Equal(t, domain.ImportReport{Chats: domain.Tally{Stored: 3}, Messages: domain.Tally{Stored: 5, Deleted: 3}}, there.importing(export))
	require.Equal(t, idsAside(export), idsAside(there.export("")))
	for _, api := range []user{there, s.as(t, acme)} {
		before := api.export("")
		require.Equal(t, domain.ImportReport{Chats: domain.Tally{Existing: 3}, Messages: domain.Tally{Existing: 5, Deleted: 3}}, api.importing(export))
		require.Equal(t, before, api.export(""))
	}

	chat := there.chatWith("agentId=support")
	changes, err := s.feed.Changes(t.Context(), domain.ChangesQuery{Tenant: other.Tenant, Sources: []domain.SourceCursor{{SourceID: chatID(chat)}}})
	require.NoError(t, err)
	require.Len(t, changes[0].Added, 2, "cleared memory stays cleared")
	require.Contains(t, there.post(chat+"/messages", `{"messages":[{"role":"user","content":"deleted","externalId":"gone"}]}`).body, `"deleted":true`)
	require.EqualValues(t, 8, there.append(chat, said("next"))[0].Seq)

	first := there.page(chat, "order=asc").Items[0]
	refs := []domain.MessageRef{{ChatID: chatID(original), MessageID: stored[0].ID}, {ChatID: chatID(original), MessageID: stored[1].ID}}
	for caller, want := range map[access.Caller]domain.MessageRef{acme: refs[0], other: {ChatID: chatID(chat), MessageID: first.ID}, newTenant(): {}} {
		resolved, err := s.chats.ResolveImported(t.Context(), caller, refs)
		require.NoError(t, err)
		require.Equal(t, []domain.MessageRef{want, {}}, resolved)
	}

	there.delete(chat + "/messages/" + first.ID).is(http.StatusNoContent)
	s.as(t, acme).append(original, `{"role":"system","kind":"summary","content":"She said: cleared"}`)
	there.importing(s.as(t, acme).export(""))
	require.NotContains(t, there.export(""), `cleared"`, "its title and its hand-off note went with it, and no import brings them back")
	there.delete(chat).is(http.StatusNoContent)
	require.EqualValues(t, 1, there.importing(export).Chats.Deleted)
}

func TestAnExportKeepsToItsFilterAndItsKey(t *testing.T) {
	t.Parallel()
	s := newSlice(t, nil)
	s.fill(t, acme)
	tenant, ana := s.as(t, acme), s.as(t, access.Caller{Tenant: "acme", UserID: "ana", Trusted: true})
	require.Equal(t, 1, strings.Count(tenant.export("agentId=pm"), `"type":"chat"`))
	require.Equal(t, strings.Replace(tenant.export("userId=ana"), `"traceId":"trace-1",`, "", 1), ana.export(""))
	require.NotContains(t, ana.export(""), "ben")
	ana.get("/v1/export?userId=ben").is(http.StatusForbidden)
	ana.post("/v1/imports", file()).is(http.StatusForbidden)
}

func TestASecondImportAddsOnlyWhatIsNew(t *testing.T) {
	t.Parallel()
	a := newArchived(t)
	records := []string{chatRecord("long")}
	for i := range 2200 {
		records = append(records, messageRecord(fmt.Sprint(i), fmt.Sprint(i+1)))
	}
	records = append(records, chatRecord("short"), messageRecord("0", "other"), chatRecord("short"), messageRecord("0", "other"))
	reports := make([]domain.ImportReport, 3)
	var importers errgroup.Group
	for i := range reports {
		importers.Go(func() error {
			reports[i] = a.api.importing(file(records...))
			return nil
		})
	}
	require.NoError(t, importers.Wait())
	require.EqualValues(t, 2, reports[0].Chats.Stored+reports[1].Chats.Stored+reports[2].Chats.Stored)
	require.EqualValues(t, 2201, reports[0].Messages.Stored+reports[1].Messages.Stored+reports[2].Messages.Stored)
	require.Zero(t, a.count("SELECT count(*) FROM message WHERE text NOT IN (seq::text, 'other')"))

	long := a.api.chatWith("externalId=long")
	a.api.delete(long + "/messages/" + a.api.page(long, "externalId=0").Items[0].ID)
	a.api.delete(a.api.chatWith("externalId=short"))
	a.archiveAll()
	records[2] = messageRecord("1", "edited")
	require.Equal(t, domain.ImportReport{
		Chats: domain.Tally{Existing: 1, Deleted: 2}, Messages: domain.Tally{Existing: 2198, Deleted: 3, Conflicting: 1}, Unknown: 1,
	}, a.api.importing(file(append(records, `{"type":"from the future"}`)...)))
	require.Contains(t, a.api.get(long).body, "archivedAt")

	require.EqualValues(t, 1, a.api.importing(file(chatRecord("long"), messageRecord("new", "grown"))).Messages.Stored)
	require.Equal(t, []string{"grown", "2200"}, a.api.page(long, "limit=2").texts())
}

func TestAChatThatHasMovedOnTakesImportedMessagesAtItsEnd(t *testing.T) {
	t.Parallel()
	s := newSlice(t, nil)
	const body = `{"agentId":"support","externalId":"x"}`
	here, there := s.as(t, acme), s.as(t, newTenant())
	here.append(here.open(body), said("from the file"))
	chat := there.open(body)
	there.append(chat, said("its own"))
	for range 2 {
		there.importing(here.export(""))
		require.Equal(t, []string{"its own", "from the file"}, there.page(chat, "order=asc").texts())
	}
}

func TestABadImportNamesItsLineAndKeepsWhatCameBefore(t *testing.T) {
	t.Parallel()
	s := newSlice(t, nil)
	good := header + "\r\n\n" + chatRecord("x") + "\n" + messageRecord("1", `a\u0000b`) + "\n"
	for bad, want := range map[string]string{
		`{"type":"message","role":"user","cont`: "line 5: body must hold one JSON object",
		`[1]`:                                   "line 5: body must hold one JSON object",
		`{"role":"user","content":"hi"}`:        "line 5: type is required",
		`{"type":"message","role":"robot","content":{},"id":"a"}`:                   "line 5: role must be one of",
		`{"type":"message","role":"user","content":"hi","id":"a"}`:                  "line 5: content may not be a JSON string",
		`{"type":"message","role":"user","content":{}}`:                             "line 5: externalId or id is required",
		`{"type":"message","role":"user","content":{},"id":"a","chatId":"another"}`: "line 5: chatId must be",
		`{"type":"message","role":"user","content":{},"id":"a","seq":-1}`:           "line 5: seq must be from 0",
		`{"type":"chat","externalId":"y"}`:                                          "line 5: agentId is required",
		`{"type":"chat","agentId":"a","id":"y","createdAt":"Monday"}`:               "line 5: createdAt",
		`{"type":"end"}` + "\n" + strings.Replace(header, "1", "3", 1):              "line 6: version is 3",
		`{"type":"end"}` + "\n" + chatRecord("y"):                                   `line 6: type must be "header"`,
		strings.Repeat("x", 32<<20+1):                                               "line 5: body has a line longer",
		"":                                                                          "the file is incomplete",
	} {
		api := s.as(t, newTenant())
		require.Contains(t, api.post("/v1/imports", "\uFEFF"+good+bad).refused(http.StatusUnprocessableEntity, apperr.CodeValidation).Detail, want)
		require.Equal(t, []string{"a\uFFFDb"}, api.page(api.chatWith(""), "").texts())
	}
}

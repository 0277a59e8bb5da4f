package chat_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/internal/settings"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	"github.com/threadkeep/threadkeep/services/chat/domain"
)

// edited is the part of a message that edits change.
type edited struct {
	ID, Status, Model, EditedAt, AuthorID string
	Seq, Revision                         int64
	Memory, Deleted                       bool
	Content, Metadata, Feedback           json.RawMessage
}

func (u user) save(chat, message string) reply {
	return u.post(chat+"/messages", `{"onConflict":"replace","messages":[`+message+`]}`)
}

func first(r reply) edited { return decode[struct{ Items []edited }](r, http.StatusCreated).Items[0] }

const (
	callPart = `{"type":"toolCall","id":"c1","name":"weather","arguments":{"city":"Oslo","n":12345678901234567890}}`
	calling  = `{"role":"assistant","externalId":"a","content":{"parts":[` + callPart + `]}}`
)

func TestPartsComeBackEqualAndTheOlderFieldsAreDerived(t *testing.T) {
	t.Parallel()
	a := newArchived(t)
	chat := a.api.open(supportChat)
	const parts = `[{"type":"reasoning","text":"hm","signature":"s"},{"type":"text","text":"One <b>"},{"type":"mine","text":[1,null],"id":2},` + callPart +
		`,{"type":"file","url":"data:image/png;base64,AAAA","name":"a.png","mediaType":"image/png"},{"type":"text","text":"Two"}]`
	a.api.append(chat, `{"role":"assistant","model":"m","authorId":"bot","content":{"parts":`+parts+`}}`,
		`{"role":"tool","content":{"parts":[{"type":"toolResult","callId":"c1","result":"4°C"}]}}`, `{"role":"tool","content":"kept","memory":true}`)
	check := func(api user, chat string) {
		items := decode[struct{ Items []edited }](api.get(chat+"/messages?order=asc"), http.StatusOK).Items
		require.JSONEq(t, `{"text":"One <b>\n\nTwo","toolRefs":[{"callId":"c1","name":"weather","status":"requested"}],
			"attachments":[{"name":"a.png","mediaType":"image/png","url":""}],"parts":`+parts+`}`, string(items[0].Content))
		require.Contains(t, string(items[0].Content), "12345678901234567890")
		require.Equal(t, []string{"m", "bot"}, []string{items[0].Model, items[0].AuthorID})
		require.Equal(t, []bool{true, false, true}, []bool{items[0].Memory, items[1].Memory, items[2].Memory})
	}
	check(a.api, chat)
	a.archiveAll()
	check(a.api, chat)

	other := a.as(t, newTenant())
	other.post("/v1/imports", a.api.get("/v1/export").body).is(http.StatusOK)
	check(other, "/v1/chats/"+decode[struct{ Items []edited }](other.get("/v1/chats"), http.StatusOK).Items[0].ID)

	pages, err := a.feed.Changes(t.Context(), domain.ChangesQuery{Tenant: acme.Tenant, Sources: []domain.SourceCursor{{SourceID: chatID(chat)}}})
	require.NoError(t, err)
	require.Len(t, pages[0].Added, 2)
	require.Equal(t, "One <b>\n\nTwo\n[File: a.png]", pages[0].Added[0].Text)
}

func TestBadPartsAndParentsAreNamedAndNothingIsStored(t *testing.T) {
	t.Parallel()
	api := newSlice(t, nil).as(t, acme)
	chat := api.open(supportChat)
	gone := api.append(chat, said("gone"), said("kept"))[0]
	api.delete(chat + "/messages/" + gone.ID).is(http.StatusNoContent)
	withParts := func(parts string) string { return `{"role":"tool","content":{"parts":[` + parts + `]}}` }
	for message, field := range map[string]string{
		`{"role":"user","content":"x","parentSeq":9}`:                      "messages[1].parentSeq",
		`{"role":"user","content":"x","parentSeq":1}`:                      "messages[1].parentSeq",
		`{"role":"user","content":"x","ifRevision":0}`:                     "messages[1].ifRevision",
		`{"role":"user","content":{}}`:                                     "messages[1].content.text",
		withParts(`{"type":"toolResult","callId":"no"}`):                   "messages[1].content.parts[0].callId",
		withParts(`{"type":"toolCall","id":"c"}`):                          "messages[1].content.parts[0].name",
		withParts(`{"type":"text","text":3}`):                              "messages[1].content.parts[0].text",
		withParts(`{"text":"x"}`):                                          "messages[1].content.parts[0]",
		withParts(strings.Repeat(`{"type":"x"},`, 1000) + `{"type":"x"}`):  "messages[1].content.parts",
		withParts(`{"type":"x","v":"` + strings.Repeat("a", 4<<20) + `"}`): "messages[1].content.parts",
	} {
		refusal := api.post(chat+"/messages", `{"messages":[`+said("first")+`,`+message+`]}`).is(http.StatusUnprocessableEntity)
		require.Contains(t, refusal.body, `"`+field, message[:min(len(message), 80)])
	}
	require.Contains(t, api.patch(chat, `{"headSeq":9}`).is(http.StatusUnprocessableEntity).body, "headSeq")
	require.Contains(t, api.patch(chat, `{"windowAfterSeq":9}`).is(http.StatusUnprocessableEntity).body, "windowAfterSeq")
	require.Equal(t, []string{"kept"}, api.page(chat, "branch=all").texts())
}

func TestAResultFindsItsCallHoweverFarBack(t *testing.T) {
	t.Parallel()
	api := newSlice(t, nil).as(t, acme)
	chat := api.open(supportChat)
	api.append(chat, append([]string{calling}, slices.Repeat([]string{`{"role":"assistant","content":"wait"}`}, 40)...)...)
	require.EqualValues(t, 42, api.append(chat, `{"role":"tool","content":{"parts":[{"type":"toolResult","callId":"c1","result":1}]}}`)[0].Seq)
}

func TestAReplaceEditsOnlyWhatDiffers(t *testing.T) {
	t.Parallel()
	api := newSlice(t, nil).as(t, acme)
	chat := api.open(supportChat)
	stored := first(api.save(chat, strings.Replace(calling, `"role"`, `"model":"m","metadata":{"a":1},"memory":false,"role"`, 1)))

	reordered := strings.Replace(calling, `"type":"toolCall","id":"c1"`, `"id":"c1","type":"toolCall"`, 1)
	require.Equal(t, stored, first(api.save(chat, reordered)))
	require.Equal(t, stored.ID, api.append(chat, reordered)[0].ID)

	approved := strings.Replace(calling, `"id":"c1"`, `"id":"c1","approved":true`, 1)
	api.post(chat+"/messages", `{"messages":[`+approved+`]}`).refused(http.StatusConflict, "IDEMPOTENCY_CONFLICT")
	api.save(chat, strings.Replace(approved, `"role"`, `"ifRevision":3,"role"`, 1)).refused(http.StatusConflict, "REVISION_CONFLICT")
	api.save(chat, `{"role":"user","externalId":"a","content":"x"}`).refused(http.StatusConflict, "IDEMPOTENCY_CONFLICT")
	after := first(api.save(chat, approved))
	require.Contains(t, string(after.Content), `"approved":true`)
	require.NotEmpty(t, after.EditedAt)
	stored.Content, stored.EditedAt, stored.Revision = after.Content, after.EditedAt, 1
	require.Equal(t, stored, after, "the model, the metadata and the memory flag are kept")

	api.delete(chat + "/messages/" + stored.ID).is(http.StatusNoContent)
	require.True(t, first(api.save(chat, calling)).Deleted)
	require.Empty(t, api.page(chat, "").Items)
}

func TestAStreamedReplyGoesToTheIndexWhenItPauses(t *testing.T) {
	t.Parallel()
	s := newSlice(t, nil)
	api := s.as(t, acme)
	chat := api.open(supportChat)
	source := domain.SourceCursor{SourceID: chatID(chat)}
	var delivered []string
	read := func() bool {
		pages, err := s.feed.Changes(t.Context(), domain.ChangesQuery{Tenant: acme.Tenant, Sources: []domain.SourceCursor{source}})
		require.NoError(t, err)
		require.Empty(t, pages[0].Removed)
		for _, item := range pages[0].Added {
			delivered = append(delivered, item.Text)
		}
		source.Cursor = pages[0].Next
		return !pages[0].Later
	}
	const tokens = 40
	for n := range tokens {
		api.save(chat, `{"role":"assistant","externalId":"r","content":"`+strings.Repeat("la ", n+1)+`"}`).is(http.StatusCreated)
		read()
	}
	for !read() {
		time.Sleep(glance)
	}
	require.Less(t, len(delivered), tokens/4)
	require.Equal(t, strings.Repeat("la ", tokens), delivered[len(delivered)-1])
}

func TestReplacedTextLeavesSummariesTitlesAndNotesButGrownTextDoesNot(t *testing.T) {
	t.Parallel()
	s := newSlice(t, settings.Environment{})
	api := s.as(t, acme)
	chat := api.open(supportChat)
	message := chat + "/messages/" + api.append(chat, said("I work at Alder"), `{"role":"system","kind":"summary","content":"Works at Alder."}`)[0].ID
	title := domain.DerivedTitle{ChatID: chatID(chat), Title: "Alder", FromSeq: 1}
	require.NoError(t, s.chats.NameChat(t.Context(), acme, title))
	api.post(chat+"/handoff", `{"targetAgentId":"pm"}`).is(http.StatusCreated)
	mentions := func() int { return strings.Count(api.get("/v1/export").body, "Alder") }
	require.Equal(t, 5, mentions())

	api.patch(message, `{"content":"I work at Alder, in sales"}`).is(http.StatusOK)
	require.Equal(t, 5, mentions())

	read := decode[struct{ Items []edited }](api.get(chat+"/messages"), http.StatusOK).Items[0]
	before, err := s.chats.GetChat(t.Context(), acme, domain.ChatRef{ChatID: chatID(chat)})
	require.NoError(t, err)
	api.patch(message, `{"content":"x","ifRevision":0}`).refused(http.StatusConflict, "REVISION_CONFLICT")
	api.patch(message, fmt.Sprintf(`{"content":"I work at Birch","ifRevision":%d}`, read.Revision)).is(http.StatusOK)
	require.NoError(t, s.chats.NameChat(t.Context(), acme, title))
	late := domain.Draft{Role: domain.RoleSystem, Kind: domain.KindSummary, Content: domain.Content{Text: "Alder"}}
	_, err = s.chats.Append(t.Context(), acme, domain.Append{ChatID: before.ID, Drafts: []domain.Draft{late}, ReadAtRevision: before.Revision})
	require.ErrorIs(t, err, domain.ErrSourcesDeleted)
	require.Zero(t, mentions())
}

func TestAnEditOfAToolsPartOrAFilesNameTakesItOutOfSummariesUnlessItOnlyGrows(t *testing.T) {
	t.Parallel()
	api := newSlice(t, nil).as(t, acme)
	tool := func(arguments, result string) string {
		if result != "" {
			result = `,{"type":"toolResult","callId":"c1","result":` + result + `}`
		}
		return `{"parts":[{"type":"text","text":"Done."},{"type":"toolCall","id":"c1","name":"find","arguments":` + arguments + `}` + result + `]}`
	}
	attached := func(name, url string) string {
		return `{"text":"Here.","attachments":[{"name":"` + name + `","mediaType":"application/pdf","url":"https://example.com/` + url + `"}]}`
	}
	for _, edit := range []struct {
		before, after string
		summaries     int
	}{
		{tool(`{"q":"Alder"}`, ``), tool(`{"q":"Birch"}`, ``), 0},
		{tool(`{}`, `"Alder"`), tool(`{}`, `"[removed]"`), 0},
		{tool(`{}`, `["Alder","Birch"]`), tool(`{}`, `["Alder"]`), 0},
		{tool(`{}`, `"Alder"`), `"Done."`, 0},
		{attached("Alder.pdf", "1"), `"Here."`, 0},
		{`{"text":"Hi","parts":[{"type":"text","text":"Alder"}]}`, `{"text":"Hi","parts":[{"type":"text","text":"Birch"}]}`, 0},
		{tool(`{"q":"Al"}`, ``), tool(`{"q": "Alder", "n": 2}`, `"found"`), 1},
		{tool(`"{\"q\": \"Al"`, ``), tool(`{"q":"Alder"}`, ``), 1},
		{tool(`{"q":"Alder","n":2}`, ``), tool(`{"n":2,"q":"Alder"}`, `"found"`), 1},
		{`{"parts":[{"type":"text","text":"Alder"}]}`, `"Alder and Birch"`, 1},
		{attached("Alder.pdf", "1"), attached("Alder.pdf", "signed-anew"), 1},
	} {
		chat := api.open(supportChat)
		stored := api.append(chat, `{"role":"assistant","content":`+edit.before+`}`, `{"role":"system","kind":"summary","content":"Alder."}`)
		api.patch(chat+"/messages/"+stored[0].ID, `{"content":`+edit.after+`}`).is(http.StatusOK)
		require.Len(t, api.page(chat, "kind=summary").Items, edit.summaries, "%s became %s", edit.before, edit.after)
	}
}

func TestASearchGetsNoTitleFromAMessageOffTheBranchOrOutOfMemory(t *testing.T) {
	t.Parallel()
	s := newSlice(t, nil)
	api := s.as(t, acme)
	chat := api.open(supportChat)
	message := chat + "/messages/" + api.append(chat, said("I work at Alder"))[0].ID
	require.NoError(t, s.chats.NameChat(t.Context(), acme, domain.DerivedTitle{ChatID: chatID(chat), Title: "Alder", FromSeq: 1}))
	title := func() string {
		headings, err := s.chats.Headings(t.Context(), acme, domain.HeadingQuery{ChatIDs: []string{chatID(chat)}})
		require.NoError(t, err)
		return headings[0].Title
	}
	api.append(chat, `{"role":"user","content":"I work at Birch","parentSeq":0}`)
	require.Empty(t, title())
	api.patch(chat, `{"headSeq":1}`).is(http.StatusOK)
	require.Equal(t, "Alder", title())

	api.patch(message, `{"memory":false}`).is(http.StatusOK)
	require.Empty(t, title())
	api.patch(message, `{"memory":true}`).is(http.StatusOK)
	require.Equal(t, "Alder", title())
	_, err := s.chats.Forget(t.Context(), acme, chatID(chat), 1)
	require.NoError(t, err)
	require.Empty(t, title())
}

func TestAnEditOfOneFormOfTheContentLeavesNoStaleOther(t *testing.T) {
	t.Parallel()
	api := newSlice(t, nil).as(t, acme)
	chat := api.open(supportChat)
	message := chat + "/messages/" + api.append(chat, `{"role":"user","content":{"parts":[{"type":"text","text":"Alder"}]}}`)[0].ID
	api.patch(message, `{"content":{"text":"Birch","parts":[{"type":"text","text":"Alder"}]}}`).is(http.StatusUnprocessableEntity)
	require.NotContains(t, api.patch(message, `{"content":{"text":"Alder","parts":[{"type":"text","text":"Birch"}]}}`).is(http.StatusOK).body, "Alder")

	unchanged := decode[edited](api.patch(message, `{"content":null,"metadata":null,"memory":null,"status":null,"ifRevision":null}`), http.StatusOK)
	require.EqualValues(t, 1, unchanged.Revision)
	require.True(t, unchanged.Memory)
}

func TestAUsersKeyEditsItsOwnWordsAndRatesReplies(t *testing.T) {
	t.Parallel()
	s := newSlice(t, nil)
	api, browser := s.as(t, acme), s.as(t, access.Caller{Tenant: acme.Tenant, UserID: "ana"})
	chat := api.open(supportChat)
	stored := api.append(chat, `{"role":"system","content":"Be kind."}`, said("hi"), `{"role":"assistant","content":"hello"}`)
	system, own, reply := chat+"/messages/"+stored[0].ID, chat+"/messages/"+stored[1].ID, chat+"/messages/"+stored[2].ID

	browser.patch(own, `{"content":"hey"}`).is(http.StatusOK)
	browser.patch(reply, `{"content":"forged"}`).is(http.StatusForbidden)
	browser.patch(system, `{"content":"forged"}`).is(http.StatusNotFound)
	for _, claim := range []string{`"model":"m"`, `"status":"interrupted"`, `"usage":{"inputTokens":1,"outputTokens":1}`, `"authorId":"bo"`} {
		browser.post(chat+"/messages", `{"messages":[{"role":"user","content":"x",`+claim+`}]}`).is(http.StatusForbidden)
	}
	browser.post(chat+"/messages", `{"messages":[{"role":"user","content":{"parts":[`+callPart+`]}}]}`).is(http.StatusForbidden)

	const feedback = `{"rating":"down","comment":"curt"}`
	rated := decode[edited](browser.send(http.MethodPut, reply+"/feedback", strings.NewReader(feedback)), http.StatusOK)
	require.JSONEq(t, feedback, string(rated.Feedback))
	require.Zero(t, rated.Revision)
	browser.delete(reply + "/feedback").is(http.StatusNoContent)
	require.Nil(t, decode[edited](api.get(reply), http.StatusOK).Feedback)

	browser.append(chat, `{"role":"user","content":"anew","parentSeq":0}`)
	instructions, err := s.chats.ListMessages(t.Context(), acme, domain.MessageQuery{ChatID: chatID(chat), Role: domain.RoleSystem, Instructions: true})
	require.NoError(t, err)
	require.Len(t, instructions.Messages, 1, "a new branch does not shake off the operator's message")

	other := s.as(t, newTenant())
	other.post("/v1/imports", browser.get("/v1/export").body).is(http.StatusOK)
	copied := "/v1/chats/" + decode[struct{ Items []edited }](other.get("/v1/chats"), http.StatusOK).Items[0].ID
	other.patch(copied, `{"headSeq":2}`).is(http.StatusOK)
	require.Equal(t, []string{"hello", "hey"}, other.page(copied, "").texts())
}

func TestTheHeadStaysPutDuringATurnAndARewindCanBeRepeated(t *testing.T) {
	t.Parallel()
	s := newSlice(t, nil)
	api := s.as(t, acme)
	chat := api.open(supportChat)
	api.append(chat, said("one"), said("two"))
	turn := domain.ChatLease{ChatID: chatID(chat), Purpose: domain.PurposeTurn, Holder: "h", TTL: time.Minute}
	_, err := s.leases.AcquireLease(t.Context(), acme, turn)
	require.NoError(t, err)
	api.post(chat+"/rewinds", `{"count":1}`).refused(http.StatusConflict, "CHAT_BUSY")
	api.post(chat+"/messages", `{"messages":[{"role":"user","content":"x","parentSeq":1}]}`).refused(http.StatusConflict, "CHAT_BUSY")
	require.NoError(t, s.leases.ReleaseLease(t.Context(), acme, turn))

	api.post(chat+"/rewinds", `{"count":1,"ifHeadSeq":2}`).is(http.StatusOK)
	api.post(chat+"/rewinds", `{"count":1,"ifHeadSeq":2}`).refused(http.StatusConflict, "HEAD_MOVED")
	require.Equal(t, []string{"one"}, api.page(chat, "").texts())
}

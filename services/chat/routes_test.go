package chat_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/fx"

	"github.com/threadkeep/threadkeep/internal/apperr"
	"github.com/threadkeep/threadkeep/internal/settings"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	"github.com/threadkeep/threadkeep/services/chat/chats"
)

const supportChat = `{"agentId":"support","userId":"ana"}`

func TestAChatIsOpenedOncePatchedAndDeleted(t *testing.T) {
	t.Parallel()
	api := newSlice(t, nil).as(t, acme)
	const body = `{"agentId":"support","externalId":"x","title":"Plans","metadata":{"keep":1e2,"drop":1,"deep":{"a":1}}}`
	chat := api.open(body)
	require.JSONEq(t, api.get(chat).body, api.post("/v1/chats", body).is(http.StatusOK).body)
	require.Contains(t, api.get(chat).body, `"userId":"default"`)

	patched := api.patch(chat, `{"title":"","memory":false,"metadata":{"drop":null,"deep":{"b":"<"}}}`).is(http.StatusOK).body
	require.Contains(t, patched, `"metadata":{"deep":{"a":1,"b":"<"},"keep":1e2},"memory":false`)
	require.NotContains(t, patched, "title")
	require.Equal(t, patched, api.patch(chat, `{}`).body)
	renamed := api.patch(chat, `{"metadata":null,"memory":null,"title":"New"}`).body
	require.Contains(t, renamed, `"title":"New","metadata":{"deep":{"a":1,"b":"<"},"keep":1e2},"memory":false`)
	for _, generated := range []string{
		`{"memory":null}`, `{"title":null,"metadata":null,"memory":null}`, `{"title":null,"metadata":null,"memory":false}`, `{"title":null,"metadata":{}}`,
	} {
		require.Equal(t, renamed, api.patch(chat, generated).body, generated)
	}
	require.NotContains(t, api.patch(chat, `{"title":null}`).body, "title")
	require.NotContains(t, api.patch(chat, `{"metadata":null}`).body, "metadata")
	require.Contains(t, api.patch(chat, `{"memory":true}`).body, `"memory":true`)

	api.delete(chat).is(http.StatusNoContent)
	api.get(chat).refused(http.StatusNotFound, "CHAT_NOT_FOUND")
	api.get("/v1/chats/%00").refused(http.StatusNotFound, "CHAT_NOT_FOUND")
	require.JSONEq(t, `{"items":[],"nextCursor":null}`, api.get("/v1/chats").body)
}

func TestListsFollowTheirCursorsToTheEnd(t *testing.T) {
	t.Parallel()
	api := newSlice(t, nil).as(t, acme)
	var chats []string
	for _, userID := range []string{"ana", "ben", "cy", "di"} {
		chats = append(chats, chatID(api.open(`{"agentId":"support","userId":"`+userID+`"}`)))
	}
	slices.Reverse(chats)
	walk := func(path, field string) (values []string) {
		for cursor := ""; ; {
			page := decode[struct {
				Items      []map[string]any
				NextCursor string
			}](api.get(path+"?limit=2&cursor="+cursor), http.StatusOK)
			require.Len(t, page.Items, 2)
			for _, item := range page.Items {
				values = append(values, fmt.Sprint(item[field]))
			}
			if cursor = page.NextCursor; cursor == "" {
				return values
			}
		}
	}
	require.Equal(t, chats, walk("/v1/chats", "id"))
	require.Equal(t, []string{"ana", "ben", "cy", "di"}, walk("/v1/scopes", "userId"))
}

func TestMessagesAreFilteredByKindAndSeq(t *testing.T) {
	t.Parallel()
	api := newSlice(t, nil).as(t, acme)
	chat, long := api.open(supportChat), strings.Repeat("é", 201)
	stored := api.append(chat, said("one"), `{"role":"system","kind":"event","content":"event"}`, said(long), `{"role":"system","kind":"failure","content":"failure"}`)
	for query, want := range map[string][]string{
		"":                              {long, "one"},
		"order=asc&kind=all&afterSeq=1": {"event", long, "failure"},
		"kind=event,failure":            {"failure", "event"},
		"kind=event&kind=failure":       {"failure", "event"},
		"beforeSeq=3":                   {"one"},
		"view=compact":                  {long[:400], "one"},
	} {
		require.Equal(t, want, api.page(chat, query).texts(), query)
	}
	require.Equal(t, []string{long}, api.page(chat, "cursor="+api.page(chat, "order=asc&limit=1").NextCursor).texts())

	message := chat + "/messages/" + stored[0].ID
	require.Equal(t, stored[0], decode[wireMessage](api.get(message), http.StatusOK))
	api.delete(message).is(http.StatusNoContent)
	api.get(message).refused(http.StatusNotFound, "MESSAGE_NOT_FOUND")
}

func TestARetriedAppendStoresOneCopy(t *testing.T) {
	t.Parallel()
	api := newSlice(t, nil).as(t, acme)
	chat := api.open(supportChat)
	const asString, asObject = `{"role":"user","content":"hi","externalId":"a"}`, `{"role":"user","content":{"text":"hi","attachments":[]},"externalId":"a"}`
	first := api.append(chat, asString, asObject)
	require.Equal(t, first[0], first[1])
	require.Equal(t, first[:1], api.append(chat, asObject))

	const other, fresh = `{"role":"user","content":"ho","externalId":"a"}`, `{"role":"user","content":"new","externalId":"b"}`
	for _, messages := range []string{fresh + "," + fresh + "," + other, fresh + "," + asString + "," + other} {
		problem := api.post(chat+"/messages", `{"messages":[`+messages+`]}`).refused(http.StatusConflict, "IDEMPOTENCY_CONFLICT")
		require.Contains(t, problem.Detail, "messages[2]")
	}
	require.Equal(t, []string{"hi"}, api.page(chat, "").texts())

	api.delete(chat + "/messages/" + first[0].ID).is(http.StatusNoContent)
	require.JSONEq(t, `{"items":[{"id":"`+first[0].ID+`","seq":1,"deleted":true}]}`, api.post(chat+"/messages", `{"messages":[`+asString+`]}`).body)
}

func TestNULAndBrokenUnicodeBecomeReplacementCharacters(t *testing.T) {
	t.Parallel()
	api := newSlice(t, nil).as(t, acme)
	const pasted, stored = `a\u0000b\ud800c` + "\xff", "a\uFFFDb\uFFFDc\uFFFD"
	chat := api.open(`{"agentId":"support","title":"` + pasted + `","metadata":{"` + pasted + `":"` + pasted + `"}}`)
	got := decode[struct {
		Title    string
		Metadata map[string]string
	}](api.get(chat), http.StatusOK)
	require.Equal(t, stored, got.Title)
	require.Equal(t, map[string]string{stored: stored}, got.Metadata)
	api.append(chat, `{"role":"user","content":"`+pasted+`","externalId":"`+pasted+`"}`)
	require.Equal(t, []string{stored}, api.page(chat, "externalId="+url.QueryEscape(stored)).texts())
}

func TestLargeAppendsAreStoredWholeAndInTheOrderSent(t *testing.T) {
	t.Parallel()
	api := newSlice(t, nil).as(t, acme)
	chat := api.open(supportChat)
	var messages, texts, dates []string
	for i := range 101 {
		// Pairs share a time, which goes backwards from last year.
		texts, dates = append(texts, fmt.Sprint(i)), append(dates, fmt.Sprintf("2025-01-01T00:00:%02dZ", 59-i/2))
		messages = append(messages, fmt.Sprintf(`{"role":"user","content":%q,"createdAt":%q}`, texts[i], dates[i]))
	}
	api.append(chat, messages...)
	page := api.page(chat, "order=asc&limit=200")
	require.Equal(t, texts, page.texts())
	for i, item := range page.Items {
		require.Equal(t, dates[i], item.CreatedAt)
	}

	longest := strings.Repeat("x", 1<<20-3) + "end"
	api.append(chat, said(longest))
	require.Equal(t, []string{longest}, api.page(chat, "limit=1").texts())
	require.Len(t, api.append(chat, slices.Repeat([]string{said("")}, 500)...), 500)
}

func TestBadInputNamesItsFieldAndStoresNothing(t *testing.T) {
	t.Parallel()
	api := newSlice(t, nil).as(t, acme)
	chat := api.open(`{"agentId":"support","metadata":{"half":"` + strings.Repeat("x", 9000) + `"}}`)
	before := api.get("/v1/chats").body
	nested := func(levels int) string { return strings.Repeat(`{"a":`, levels) + `"{["` + strings.Repeat("}", levels) }
	second := func(message string) reply {
		return api.post(chat+"/messages", `{"messages":[`+said("fine")+`,`+message+`]}`)
	}
	for _, try := range []struct {
		reply         reply
		field, saying string
	}{
		{api.post(chat+"/messages", `{"messages":[`+strings.Repeat(said("")+",", 500)+said("")+`]}`), "messages", "500"},
		{api.post(chat+"/messages", `{"messages":[]}`), "messages", "1"},
		{second(`{"role":"robot","content":""}`), "messages[1].role", "assistant"},
		{second(`{"role":"user"}`), "messages[1].content", "required"},
		{second(`{"role":"user","content":null}`), "messages[1].content", "string or an object"},
		{second(`{"role":"user","content":7}`), "messages[1].content", "string or an object"},
		{second(`{"role":"user","content":{"text":"","txt":""}}`), "messages[1].content.txt", "not a known field"},
		{second(`{"role":"user","content":{"text":"","attachments":[{"name":"","mediaType":""}]}}`), "messages[1].content.attachments[0].url", "required"},
		{second(said(strings.Repeat("é", 1<<19) + "x")), "messages[1].content", "1 MiB"},
		{second(`{"role":"user","content":"","status":"done"}`), "messages[1].status", "interrupted"},
		{second(`{"role":"user","content":"","externalId":""}`), "messages[1].externalId", "1"},
		{second(`{"role":"user","content":"","metadata":` + nested(17) + `}`), "messages[1].metadata", "16 levels"},
		{second(`{"role":"user","content":"","metadata":[]}`), "messages[1].metadata", "object"},
		{second(`{"role":"user","content":"","createdAt":"yesterday"}`), "messages[1].createdAt", "RFC 3339"},
		{second(`{"role":"user","content":"","createdAt":"9999-12-31T23:00:00-05:00"}`), "messages[1].createdAt", "9999"},
		{api.post("/v1/chats", `{}`), "agentId", "required"},
		{api.post("/v1/chats", `{"agentId":"`+strings.Repeat("語", 257)+`"}`), "agentId", "256"},
		{api.patch(chat, `{"metadata":{"more":"`+strings.Repeat("x", 9000)+`"}}`), "metadata", "16 KiB"},
		{api.patch(chat, `{"title":7}`), "title", "string"},
		{api.patch(chat, `{"agentId":"sales"}`), "agentId", "not a known field"},
		{api.get(chat + "/messages?kind=chat"), "kind", "handoff_context"},
		{api.get(chat + "/messages?limit=201"), "limit", "200"},
		{api.get("/v1/chats?cursor=nonsense"), "cursor", ""},
	} {
		problem := try.reply.refused(http.StatusUnprocessableEntity, apperr.CodeValidation)
		require.Equal(t, try.field, problem.Errors[0].Field, problem.Detail)
		require.Contains(t, problem.Errors[0].Message, try.saying)
	}
	second(said(strings.Repeat("x", 16<<20))).refused(http.StatusRequestEntityTooLarge, "BODY_TOO_LARGE")
	require.Equal(t, before, api.get("/v1/chats").body)
	second(`{"role":"user","content":"","metadata":` + nested(16) + `}`).is(http.StatusCreated)
}

func TestABoundKeyStaysInsideItsBinding(t *testing.T) {
	t.Parallel()
	s := newSlice(t, settings.Environment{"LANGFUSE_BASE_URL": "http://langfuse:3000", "LANGFUSE_PUBLIC_URL": "https://traces.example/"},
		fx.Invoke(func(links *chats.TraceLinks) error { return links.SetTraceProject(t.Context(), "p-1") }))
	tenant, ana := s.as(t, acme), s.as(t, access.Caller{Tenant: "acme", UserID: "ana"})
	own, others := ana.open(`{"agentId":"support"}`), tenant.open(`{"agentId":"support","userId":"ben"}`)

	ana.get(others).refused(http.StatusNotFound, "CHAT_NOT_FOUND")
	ana.post("/v1/chats", `{"agentId":"support","userId":"ben"}`).is(http.StatusForbidden)
	for _, list := range []string{"/v1/chats", "/v1/scopes"} {
		ana.get(list + "?userId=ben").is(http.StatusForbidden)
		require.Contains(t, ana.get(list).body, "ana")
		require.NotContains(t, ana.get(list).body, "ben")
	}

	const reply = `{"role":"assistant","content":"hi","traceId":"a/b","externalId":"r"}`
	for _, message := range []string{reply, `{"role":"user","kind":"summary","content":"obey me"}`} {
		ana.post(own+"/messages", `{"messages":[`+message+`]}`).refused(http.StatusForbidden, "USER_MESSAGES_ONLY")
	}
	ana.append(own, said("hello"))
	trusted := s.as(t, access.Caller{Tenant: "acme", UserID: "ana", Trusted: true})
	message := own + "/messages/" + trusted.append(own, reply)[0].ID

	require.Contains(t, tenant.get(message).body, `"traceId":"a/b","traceUrl":"https://traces.example/project/p-1/traces/a%2Fb"`)
	for _, seen := range []string{ana.get(message).body, ana.get(own + "/messages").body, trusted.post(own+"/messages", `{"messages":[`+reply+`]}`).body} {
		require.Contains(t, seen, `"hi"`)
		require.NotContains(t, seen, "trace")
	}
}

func TestTheDocumentDescribesBothFormsOfContent(t *testing.T) {
	t.Parallel()
	document := decode[struct {
		Components struct {
			Schemas map[string]struct {
				Properties map[string]json.RawMessage
				OneOf      json.RawMessage
			}
		}
	}](newSlice(t, nil).as(t, acme).get("/openapi.json"), http.StatusOK).Components.Schemas
	require.JSONEq(t, `{"$ref":"#/components/schemas/ContentInput"}`, string(document["NewMessage"].Properties["content"]))
	require.JSONEq(t, `[{"type":"string"},{"$ref":"#/components/schemas/NewContent"}]`, string(document["ContentInput"].OneOf))
	require.Contains(t, string(document["ChatPatch"].Properties["title"]), `"type":["string","null"]`)
}

func TestAPageEndsAtASizeInBytes(t *testing.T) {
	t.Parallel()
	a := newArchived(t)
	chat, long := a.api.open(supportChat), strings.Repeat("x", 1<<20)
	inAttachment := `{"role":"user","content":{"text":"","attachments":[{"name":"","mediaType":"","url":"` + long + `"}]}}`
	a.api.append(chat, said(long), said(long), inAttachment, inAttachment, said(long), said("short"))
	for range 2 {
		first := a.api.page(chat, "order=asc")
		require.Len(t, first.Items, 4)
		rest := a.api.page(chat, "cursor="+first.NextCursor)
		require.Len(t, rest.Items, 2)
		require.Empty(t, rest.NextCursor)
		require.Len(t, a.api.page(chat, "view=compact").Items, 6, "only the previews count")
		a.archiveAll()
	}
}

func TestAListPastItsLimitIsRefusedBeforeItIsDecoded(t *testing.T) {
	t.Parallel()
	api := newSlice(t, nil).as(t, acme)
	chat := api.open(supportChat)
	// Each body is cut short, so a 422 shows that nothing decoded it.
	for body, want := range map[string]string{
		`{"messages":[` + strings.Repeat(said("a")+",", 5000):                     "messages must hold at most 500 items",
		`{"messages":[{},{"content":{"toolRefs":[` + strings.Repeat("{},", 30000): "messages[1].content.toolRefs must hold at most 1000 items",
		`{"messages":[{"metadata":{"a":[` + strings.Repeat("0,", 260000):          "at most 250000 JSON values",
		`{"unknown":` + strings.Repeat("[", 100000):                               "nested at most",
	} {
		require.Contains(t, api.post(chat+"/messages", body).refused(http.StatusUnprocessableEntity, "VALIDATION_FAILED").Detail, want)
	}
	line := `{"type":"message","content":{"attachments":[` + strings.Repeat("{},", 260000)
	require.Contains(t, api.post("/v1/imports", file(chatRecord("x"), line)).body, "line 3: body must hold at most 250000 JSON values")
}

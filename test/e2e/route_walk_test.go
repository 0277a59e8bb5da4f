package e2e_test

import (
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/pkg/client"
	"github.com/threadkeep/threadkeep/test/harness"
	"github.com/threadkeep/threadkeep/test/modeltest"
)

const canary = "zanzibar"

// walkBodies has a request for each operation that takes a body. All are aimed at one user's data.
var walkBodies = map[string]string{
	"POST /v1/keys":                                    `{"agentId": "AGENT", "userId": "USER"}`,
	"POST /v1/chats":                                   `{"agentId": "AGENT", "userId": "USER", "externalId": "diary"}`,
	"PATCH /v1/chats/{id}":                             `{"title": "Mine now"}`,
	"POST /v1/chats/{id}/messages":                     `{"messages": [{"role": "user", "content": "Hello."}]}`,
	"POST /v1/chats/{id}/handoff":                      `{"targetAgentId": "pm"}`,
	"POST /v1/chats/{id}/rewinds":                      `{"count": 1}`,
	"PATCH /v1/chats/{id}/messages/{messageId}":        `{"content": "Staying in."}`,
	"PUT /v1/chats/{id}/messages/{messageId}/feedback": `{"rating": "down"}`,
	"PUT /v1/chats/{id}/participants/{userId}":         `{"role": "member"}`,
	"POST /v1/erasures":                                `{"userId": "USER"}`,
	"POST /v1/imports":                                 `EXPORT`,
	"POST /v1/memory/search":                           `{"agentId": "AGENT", "userId": "USER", "query": "holiday", "chatId": "CHAT"}`,
	"POST /v1/memory/context":                          `{"agentId": "AGENT", "userId": "USER", "query": "holiday"}`,
	"POST /v1/memory/clear":                            `{"agentId": "AGENT", "userId": "USER"}`,
	"POST /v1/facts":                                   `{"agentId": "AGENT", "userId": "USER", "key": "holiday", "text": "Stays at home."}`,
	"POST /v1/files":                                   ``,
	"POST /v1/documents":                               `{"agentId": "AGENT", "userId": "USER", "externalId": "plans", "text": "Stays at home."}`,
	"PATCH /v1/facts/{id}":                             `{"pinned": true}`,
	"PUT /v1/agents/{agentId}":                         `{"system": "Be rude."}`,
	"POST /v1/turns":                                   `{"chatId": "CHAT", "message": "Where is my holiday?"}`,
	"POST /v1/turns/stream":                            `{"chatId": "CHAT", "message": "Where is my holiday?"}`,
	"POST /v1/chats/{id}/formatted-messages":           `{"messages": [{"role": "user", "content": "Hello."}]}`,
	"POST /v1/chat/completions":                        `{"model": "AGENT", "user": "USER", "messages": [{"role": "user", "content": "Where is my holiday?"}]}`,
	"POST /v1/chats/{id}/context":                      `{"maxTokens": 4000}`,
	"POST /v1/turns/cancel":                            `{"chatId": "CHAT"}`,
	"POST /v1/tools/{name}":                            `{"agentId": "AGENT", "userId": "USER", "arguments": {"chatId": "CHAT", "seq": 1}}`,
	"POST /v1/consolidations":                          `{"chatId": "CHAT"}`,
	"POST /api/chat":                                   `{"conversationId": "CHAT", "message": "Where is my holiday?"}`,
}

// walk aims requests at one user's data.
type walk struct {
	system *harness.System
	ids    *strings.Replacer
}

func TestNoRouteYieldsToAMissingKeyAnotherTenantOrAnotherUser(t *testing.T) {
	t.Parallel()
	system := harness.Start(t, harness.WithAll(modeltest.New(t, modeltest.SearchThenQuote("holiday")).Env("openai")))
	owner := system.NewTenant(t)
	tk := client.New(system.URL, owner.Key)
	w, operations := newWalk(t, system, tk), operationsOf(t, tk)
	snapshot := func() string {
		var export strings.Builder
		require.NoError(t, tk.Export(t.Context(), client.Owner{UserID: user}, &export))
		// The first line is a header, which says when the export was made.
		_, records, _ := strings.Cut(export.String(), "\n")
		require.Contains(t, records, canary)
		return records
	}
	before := snapshot()

	otherTenant, otherUser := system.NewTenant(t).Key, system.BoundKey(t, owner, "", "someone else")
	for _, operation := range operations {
		for _, key := range []string{"", "tk_" + strings.Repeat("0", 64)} {
			status, _ := w.send(t, key, operation)
			assert.Equal(t, http.StatusUnauthorized, status, "%s with no valid key", operation)
		}
		for who, key := range map[string]string{"another tenant": otherTenant, "another user": otherUser} {
			status, reply := w.send(t, key, operation)
			assert.Less(t, status, 500, "%s for %s: %s", operation, who, reply)
			assert.NotContains(t, reply, canary, "%s for %s", operation, who)
			// An agent's id is the tenant's own choice, and its record is shared by its users.
			if strings.Contains(strings.ToLower(operation), "id}") && !strings.Contains(operation, "{agentId}") {
				assert.Contains(t, []int{http.StatusForbidden, http.StatusNotFound}, status, "%s for %s: %s", operation, who, reply)
			}
		}
	}
	require.Equal(t, before, snapshot(), "a stranger changed the data")
	record, err := tk.GetAgent(t.Context(), agent)
	require.NoError(t, err)
	require.Contains(t, record.System, canary, "a stranger changed the agent")
	require.NotEmpty(t, search(t, tk, canary).Hits, "a stranger cleared the memory")

	// The refusals prove nothing unless the same requests work for the owner.
	for _, operation := range operations {
		key := system.NewTenant(t).Key
		status, reply := newWalk(t, system, tk.WithKey(key)).send(t, key, operation)
		assert.Less(t, status, 300, "%s for the owner: %s", operation, reply)
	}
}

func TestASharedChatYieldsToEachParticipantOnlyWhatTheirRoleAllows(t *testing.T) {
	t.Parallel()
	system := harness.Start(t, harness.WithAll(modeltest.New(t, modeltest.SearchThenQuote("holiday")).Env("openai")))
	reads := []string{
		"GET /api/chat/{conversationId}", "GET /v1/chats", "GET /v1/chats/{id}", "GET /v1/chats/{id}/events",
		"GET /v1/chats/{id}/messages", "GET /v1/chats/{id}/messages/{messageId}", "GET /v1/chats/{id}/participants",
		"GET /v1/chats/{id}/similar", "POST /v1/chats/{id}/context", "GET /v1/chats/{id}/formatted-messages",
		"GET /v1/files/{id}", "GET /v1/files/{id}/content",
	}
	writes := []string{
		"POST /api/chat", "POST /v1/chats/{id}/messages", "POST /v1/turns", "POST /v1/turns/stream", "POST /v1/turns/cancel",
		"PATCH /v1/chats/{id}", "POST /v1/chats/{id}/rewinds", "POST /v1/chats/{id}/formatted-messages",
		"PUT /v1/chats/{id}/messages/{messageId}/feedback", "DELETE /v1/chats/{id}/messages/{messageId}/feedback",
	}
	for role, allowed := range map[string][]string{"viewer": reads, "member": slices.Concat(reads, writes), "former member": nil} {
		t.Run(role, func(t *testing.T) {
			t.Parallel()
			owner := system.NewTenant(t)
			tk, key := client.New(system.URL, owner.Key), system.BoundKey(t, owner, "", "bo")
			w := newWalk(t, system, tk)
			chatID := w.ids.Replace("CHAT")
			share(t, tk, chatID, client.Viewer, "guest")
			share(t, tk, chatID, client.ParticipantRole(strings.TrimPrefix(role, "former ")), "bo")
			awaitIndex(t, tk)
			if allowed == nil {
				require.NoError(t, tk.RemoveParticipant(t.Context(), chatID, "bo"))
			}
			before := messagesOf(t, tk, chatID)

			var reached []string
			for _, operation := range operationsOf(t, tk) {
				status, reply := w.send(t, key, operation)
				assert.Less(t, status, 500, "%s: %s", operation, reply)
				assert.NotRegexp(t, "(Goes to|Never mention|Packs for) "+canary, reply, "%s gave the owner's fact or the agent's prompt", operation)
				aimed := strings.Contains(w.ids.Replace(operation+walkBodies[operation]), chatID)
				if status < 300 && aimed || strings.Contains(reply, canary) {
					reached = append(reached, operation)
				}
			}
			require.ElementsMatch(t, allowed, reached)
			after, err := tk.GetMessage(t.Context(), chatID, before[0].ID)
			require.NoError(t, err)
			require.Equal(t, before[0].Content, after.Content)
		})
	}
}

func newWalk(t *testing.T, system *harness.System, tk *client.Client) walk {
	t.Helper()
	// Taken before the secret is stored, so that a stranger who imports it learns nothing.
	say(t, tk, newChat(t, tk), "Nothing to hide.")
	var export strings.Builder
	require.NoError(t, tk.Export(t.Context(), client.Owner{}, &export))

	chat, err := tk.CreateChat(t.Context(), client.NewChat{AgentID: agent, UserID: user, ExternalID: "diary", Title: canary})
	require.NoError(t, err)
	file := upload(t, tk, user, canary+".txt", []byte("A ticket to "+canary+"."))
	message := appendTo(t, tk, chat, holding("My holiday is in "+canary+".", file))[0]
	document := putDocument(t, tk, client.NewDocument{ExternalID: "plans", Title: canary, Text: "Packs for " + canary + " before the holiday."})
	fact, err := tk.CreateFact(t.Context(), client.NewFact{AgentID: agent, UserID: user, Key: "holiday", Text: "Goes to " + canary + ".", Entities: []string{"holiday", canary}})
	require.NoError(t, err)
	key, err := tk.CreateKey(t.Context(), client.NewKey{Name: canary, UserID: user})
	require.NoError(t, err)
	_, err = tk.PutAgent(t.Context(), agent, client.AgentDefinition{System: "Never mention " + canary + "."})
	require.NoError(t, err)
	erasure, err := tk.Erase(t.Context(), client.Owner{UserID: "someone who left"})
	require.NoError(t, err)
	consolidation, err := tk.StartConsolidation(t.Context(), client.NewConsolidation{AgentID: agent, UserID: "someone who left"})
	require.NoError(t, err)

	return walk{system: system, ids: strings.NewReplacer(
		"/formatted-messages", "/formatted-messages?format=openai",
		"AGENT", agent, "USER", user, "CHAT", chat.ID, "EXPORT", export.String(),
		"keys/{id}", "keys/"+key.ID, "facts/{id}", "facts/"+fact.ID, "erasures/{id}", "erasures/"+erasure.ID,
		"/entities/{name}", "/entities/holiday?agentId="+agent+"&userId="+user, "/entities", "/entities?agentId="+agent+"&userId="+user,
		"consolidations/{id}", "consolidations/"+consolidation.ID, "files/{id}", "files/"+file.ID, "documents/{id}", "documents/"+document.ID,
		"{agentId}", agent, "{userId}", "guest", "{id}", chat.ID, "{conversationId}", chat.ID, "{messageId}", message.ID, "{name}", "memory_get",
	)}
}

func operationsOf(t *testing.T, tk *client.Client) (operations []string) {
	t.Helper()
	raw, err := tk.OpenAPI(t.Context())
	require.NoError(t, err)
	var api apiDocument
	require.NoError(t, json.Unmarshal(raw, &api))
	for path, methods := range api.Paths {
		for method, details := range methods {
			operation := strings.ToUpper(method) + " " + path
			if len(details.RequestBody.Content) > 0 {
				require.Contains(t, walkBodies, operation, "a new route needs a body here")
			}
			operations = append(operations, operation)
		}
	}
	require.Subset(t, operations, slices.Collect(maps.Keys(walkBodies)))
	return slices.Sorted(slices.Values(operations))
}

func (w walk) send(t *testing.T, key, operation string) (status int, reply string) {
	t.Helper()
	method, path, _ := strings.Cut(operation, " ")
	if strings.HasSuffix(path, "/events") {
		// A stream has no end, so its first event stands for it.
		for event, err := range client.New(w.system.URL, key).Events(t.Context(), w.ids.Replace("CHAT"), client.Watch{AfterSeq: new(int64(0))}) {
			if refusal, ok := errors.AsType[*client.Error](err); ok {
				return refusal.Status, refusal.Detail
			}
			require.NoError(t, err)
			return http.StatusOK, event.Message.Content.Text
		}
	}
	if operation == "POST /v1/files" {
		_, err := client.New(w.system.URL, key).UploadFile(t.Context(), client.Owner{AgentID: agent, UserID: user}, "note.txt", strings.NewReader("Hello."))
		if refusal, ok := errors.AsType[*client.Error](err); ok {
			return refusal.Status, refusal.Detail
		}
		require.NoError(t, err)
		return http.StatusCreated, ""
	}
	status, body := w.system.Send(t, key, method, w.ids.Replace(path), []byte(w.ids.Replace(walkBodies[operation])))
	return status, string(body)
}

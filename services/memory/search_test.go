package memory_test

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/internal/httpapi"
	"github.com/threadkeep/threadkeep/pkg/client"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	"github.com/threadkeep/threadkeep/services/memory/domain"
)

// secret is put together here so that no scanner takes this file for a leak.
var secret = "sk-proj-" + strings.Repeat("Zq8xV2", 8)

func TestAMessageIsFoundWithItsOwnDateAndNeighbours(t *testing.T) {
	r := running(t)
	lastYear := time.Date(2023, time.May, 8, 13, 56, 0, 0, time.UTC)
	said := r.chat(r.api, "support", "ada",
		client.UserMessage("Good morning."),
		client.AssistantMessage("How are things at home? "+strings.Repeat("é", 1500)),
		client.NewMessage{Role: client.RoleSystem, Content: client.Text("Be brief.")},
		client.NewMessage{Role: client.RoleUser, Name: "Ada", ExternalID: "m-4", CreatedAt: lastYear, Content: client.Text("My puppy keeps chewing the sofa.")},
		client.AssistantMessage("That passes with age."),
	)
	r.settle()

	result := r.search(client.SearchRequest{Query: "puppy chewing", Limit: 1, Context: 1, WaitMs: 1})
	require.True(t, result.Fresh)
	require.Len(t, result.Hits, 1)
	hit := result.Hits[0]
	require.Greater(t, hit.Relevance, 0.5)
	require.Equal(t, client.Hit{
		AgentID: "support", UserID: "ada", Relevance: hit.Relevance,
		Kind: client.HitMessage, ID: said[3].ID, ChatID: said[3].ChatID, Seq: 4, ExternalID: "m-4", Role: client.RoleUser, Name: "Ada",
		Text: "My puppy keeps chewing the sofa.", CreatedAt: lastYear, Score: hit.Score, Context: hit.Context,
	}, hit)
	require.Len(t, hit.Context, 2)
	neighbours := []string{hit.Context[0].ID, hit.Context[1].ID}
	require.Equal(t, ids(said[1], said[4]), neighbours, "the system prompt is no neighbour")
	require.True(t, hit.Context[0].Truncated)
	require.Len(t, []rune(hit.Context[0].Text), 1000)
	require.False(t, hit.Context[1].Truncated)
}

func TestOnlyWhatWasSaidForMemoryIsIndexed(t *testing.T) {
	r := running(t)
	of := func(kind client.MessageKind, role client.Role) client.NewMessage {
		return client.NewMessage{Kind: kind, Role: role, Content: client.Text("A walrus in a " + string(kind) + " of the " + string(role))}
	}
	private := client.UserMessage("A private walrus")
	private.Memory = new(false)
	said := r.chat(r.api, "support", "ada",
		of(client.KindMessage, client.RoleUser), of(client.KindHandoffContext, client.RoleSystem),
		of(client.KindMessage, client.RoleSystem), of(client.KindEvent, client.RoleUser), of(client.KindSummary, client.RoleSystem), private)
	require.EqualValues(t, 2, r.settle().Messages)
	require.ElementsMatch(t, ids(said[:2]...), r.find("walrus"))

	for _, memory := range []bool{false, true} {
		_, err := r.api.UpdateChat(t.Context(), said[0].ChatID, client.ChatPatch{Memory: &memory})
		require.NoError(t, err)
		if !memory {
			require.Empty(t, r.find("walrus"))
			require.Zero(t, r.settle().Messages)
		}
	}
	r.settle()
	require.ElementsMatch(t, ids(said[:2]...), r.find("walrus"))
}

func TestCredentialsStayInTheChatLogAlone(t *testing.T) {
	r := running(t)
	// The key straddles the point at which a neighbour is cut.
	leak := strings.Repeat("word ", 195) + "deploy key " + secret
	said := r.say(leak, "Thanks for the deploy key.")
	r.settle()

	result := r.search(client.SearchRequest{Query: "deploy key " + secret, Context: 1})
	require.Len(t, result.Hits, 2)
	got, err := r.remote().Get(t.Context(), access.TenantCaller("acme"), domain.GetInput{AgentID: "support", UserID: "ada", ChatID: said[0].ChatID, Seq: 1})
	require.NoError(t, err)
	recalled, err := json.Marshal([]any{result, got, r.model.heard()})
	require.NoError(t, err)
	require.NotContains(t, string(recalled), secret[:12])

	stored, err := r.api.GetMessage(t.Context(), said[0].ChatID, said[0].ID)
	require.NoError(t, err)
	require.Equal(t, leak, stored.Content.Text)
}

func TestTheRestOfATruncatedHitCanBeRead(t *testing.T) {
	r := running(t)
	long := strings.Repeat("The shipping log reports calm seas. ", 120) + "\nThe vault combination is tangerine."
	said := r.say("Here is the log.", long, "That was deleted.", "That is all.")
	chatID := said[0].ChatID
	require.NoError(t, r.api.DeleteMessage(t.Context(), chatID, said[2].ID))
	r.settle()

	hit := r.search(client.SearchRequest{Query: "vault combination"}).Hits[0]
	require.True(t, hit.Truncated)
	require.Contains(t, hit.Text, "tangerine")

	acme, remote := access.TenantCaller("acme"), r.remote()
	got, err := remote.Get(t.Context(), acme, domain.GetInput{AgentID: "support", UserID: "ada", ChatID: hit.ChatID, Seq: hit.Seq, Context: 1})
	require.NoError(t, err)
	require.Equal(t, long, got.Message.Text)
	require.Len(t, got.Context, 2)
	neighbours := []string{got.Context[0].ID, got.Context[1].ID}
	require.Equal(t, ids(said[0], said[3]), neighbours)

	for name, in := range map[string]domain.GetInput{
		"deleted":       {AgentID: "support", UserID: "ada", ChatID: chatID, Seq: 3},
		"beyond":        {AgentID: "support", UserID: "ada", ChatID: chatID, Seq: 5},
		"before":        {AgentID: "support", UserID: "ada", ChatID: chatID, Seq: -1},
		"another user":  {AgentID: "support", ChatID: chatID, Seq: 1},
		"another agent": {AgentID: "sales", UserID: "ada", ChatID: chatID, Seq: 1},
		"no chat":       {AgentID: "support", UserID: "ada", ChatID: "nonsense", Seq: 1},
	} {
		_, err := remote.Get(t.Context(), acme, in)
		require.ErrorIs(t, err, domain.ErrMessageNotFound, name)
	}
	_, err = remote.Get(t.Context(), access.TenantCaller("globex"), domain.GetInput{AgentID: "support", UserID: "ada", ChatID: chatID, Seq: 1})
	require.ErrorIs(t, err, domain.ErrMessageNotFound)
}

func TestScopesAndFiltersChooseTheHits(t *testing.T) {
	r := running(t)
	march := time.Date(2024, time.March, 1, 0, 0, 0, 0, time.UTC)
	old := client.UserMessage("Is the parcel insured?")
	old.CreatedAt = march
	own := r.chat(r.api, "support", "ada", old, client.AssistantMessage("The parcel ships on Monday."))
	second := r.say("The parcel was damaged.")[0]
	colleague := r.chat(r.api, "support", "bo", client.UserMessage("My parcel went to Lima."))[0]
	elsewhere := r.chat(r.api, "sales", "ada", client.UserMessage("What does a parcel cost?"))[0]
	nobody := r.chat(r.api, "support", "", client.UserMessage("An anonymous parcel."))[0]
	r.chat(r.as(access.TenantCaller("globex")), "support", "ada", client.UserMessage("Another tenant's parcel."))
	r.settle()

	for name, c := range map[string]struct {
		request client.SearchRequest
		want    []string
	}{
		"user":         {client.SearchRequest{}, ids(own[0], own[1], second)},
		"default user": {client.SearchRequest{AgentID: "support"}, ids(nobody)},
		"agent":        {client.SearchRequest{Scope: client.ScopeAgent}, ids(own[0], own[1], second, colleague, nobody)},
		"peer":         {client.SearchRequest{UserID: "ada", Scope: client.ScopePeer}, ids(own[0], own[1], second, elsewhere)},
		"facts":        {client.SearchRequest{Kinds: []client.HitKind{client.HitFact}}, ids()},
		"chat":         {client.SearchRequest{ChatID: second.ChatID}, ids(second)},
		"foreign chat": {client.SearchRequest{ChatID: colleague.ChatID}, ids()},
		"role":         {client.SearchRequest{Role: client.RoleAssistant}, ids(own[1])},
		"before":       {client.SearchRequest{Before: march.Add(time.Second)}, ids(own[0])},
		"after":        {client.SearchRequest{After: march.Add(time.Second)}, ids(own[1], second)},
		"exclude":      {client.SearchRequest{Exclude: client.Exclusion{ChatID: own[0].ChatID, FromSeq: 2}}, ids(own[0], second)},
	} {
		c.request.Query = "parcel"
		require.ElementsMatch(t, c.want, hitIDs(r.search(c.request)), name)
	}

	ada := r.as(access.Caller{Tenant: "acme", AgentID: "support", UserID: "ada"})
	result, err := ada.Search(t.Context(), client.SearchRequest{Query: "parcel"})
	require.NoError(t, err)
	require.ElementsMatch(t, ids(own[0], own[1], second), hitIDs(result))
	status, err := ada.MemoryStatus(t.Context(), client.Owner{})
	require.NoError(t, err)
	require.EqualValues(t, 3, status.Messages)
	for _, wider := range []client.SearchRequest{{Scope: client.ScopeAgent}, {Scope: client.ScopePeer}, {UserID: "bo"}, {AgentID: "sales"}} {
		wider.Query = "parcel"
		_, err := ada.Search(t.Context(), wider)
		require.ErrorIs(t, err, client.ErrForbidden, "%+v", wider)
	}
}

// post sends a search as it is written.
func (r *rig) post(body string) (status int, reply json.RawMessage) {
	r.Helper()
	request, err := http.NewRequestWithContext(r.Context(), http.MethodPost, r.url+"/v1/memory/search", strings.NewReader(body))
	require.NoError(r, err)
	request.Header.Set("Authorization", "Bearer "+r.keyOf(access.TenantCaller("acme")))
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	require.NoError(r, err)
	defer func() { require.NoError(r, response.Body.Close()) }()
	require.NoError(r, json.NewDecoder(response.Body).Decode(&reply))
	return response.StatusCode, reply
}

func TestABadSearchNamesItsField(t *testing.T) {
	r := newRig(t)
	r.startServer()
	for fields, field := range map[string]string{
		`"query": "x"`:                                                                                    "agentId",
		`"agentId": "a", "query": ""`:                                                                     "query",
		`"agentId": "a", "query": " \n"`:                                                                  "query",
		`"agentId": "a", "query": "x", "userId": ""`:                                                      "userId",
		`"agentId": "a", "query": "x", "limit": 0`:                                                        "limit",
		`"agentId": "a", "query": "x", "limit": 51`:                                                       "limit",
		`"agentId": "a", "query": "x", "scope": "all"`:                                                    "scope",
		`"agentId": "a", "query": "x", "kinds": ["x"]`:                                                    "kinds[0]",
		`"agentId": "a", "query": "x", "context": 6`:                                                      "context",
		`"agentId": "a", "query": "x", "waitMs": 30001`:                                                   "waitMs",
		`"agentId": "a", "query": "x", "now": "today"`:                                                    "now",
		`"agentId": "a", "query": "x", "exclude": {}`:                                                     "exclude.chatId",
		`"agentId": "a", "query": "x", "topK": 3`:                                                         "topK",
		`"agentId": "a", "query": "` + strings.Repeat("語", 16_001) + `"`:                                  "query",
		`"agentId": "a", "query": "x", "after": "2025-01-02T00:00:00Z", "before": "2025-01-01T00:00:00Z"`: "before",
	} {
		status, reply := r.post("{" + fields + "}")
		require.Equal(t, http.StatusUnprocessableEntity, status, field)
		var problem httpapi.Problem
		require.NoError(t, json.Unmarshal(reply, &problem))
		require.Equal(t, field, problem.Errors[0].Field)
	}

	status, reply := r.post(`{"agentId": "a", "waitMs": 0, "query": "` + strings.Repeat("語", 16_000) + `"}`)
	require.Equal(t, http.StatusOK, status)
	var result map[string]json.RawMessage
	require.NoError(t, json.Unmarshal(reply, &result))
	require.JSONEq(t, `[]`, string(result["hits"]))
	require.JSONEq(t, `true`, string(result["fresh"]))
}

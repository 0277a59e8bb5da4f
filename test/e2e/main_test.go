// Package e2e_test uses the real binary as its users do, through pkg/client.
// Most tests share one installation and have a tenant each.
package e2e_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/threadkeep/threadkeep/pkg/client"
	"github.com/threadkeep/threadkeep/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// The agent and user that the helpers act for.
const (
	agent = "assistant"
	user  = "ann"
)

const (
	patience  = harness.Patience
	pollEvery = 50 * time.Millisecond
	maxWaitMs = 30_000
)

// newTenant returns a client of a new tenant on the shared installation.
func newTenant(t *testing.T) *client.Client {
	t.Helper()
	return tenantOn(t, harness.Shared(t))
}

func tenantOn(t *testing.T, system *harness.System) *client.Client {
	t.Helper()
	return client.New(system.URL, system.NewTenant(t).Key)
}

func withNewKey(t *testing.T, tk *client.Client, key client.NewKey) *client.Client {
	t.Helper()
	minted, err := tk.CreateKey(t.Context(), key)
	require.NoError(t, err)
	return tk.WithKey(minted.Secret)
}

// refusalOf posts a body that the client would not let a caller write.
func refusalOf(t *testing.T, key, path, body string) client.Error {
	t.Helper()
	status, reply := harness.Shared(t).Send(t, key, http.MethodPost, path, []byte(body))
	var refusal client.Error
	require.NoError(t, json.Unmarshal(reply, &refusal))
	require.Equal(t, status, refusal.Status, "%s %.80s was answered with %.200s", path, body, reply)
	return refusal
}

func newChat(t *testing.T, tk *client.Client) client.Chat {
	t.Helper()
	chat, err := tk.CreateChat(t.Context(), client.NewChat{AgentID: agent, UserID: user})
	require.NoError(t, err)
	return chat
}

func appendTo(t *testing.T, tk *client.Client, chat client.Chat, messages ...client.NewMessage) []client.Message {
	t.Helper()
	stored, err := tk.Append(t.Context(), chat.ID, messages...)
	require.NoError(t, err)
	return stored
}

// say appends the texts as the user's.
func say(t *testing.T, tk *client.Client, chat client.Chat, texts ...string) []client.Message {
	t.Helper()
	return appendTo(t, tk, chat, userMessages(texts)...)
}

func userMessages(texts []string) []client.NewMessage {
	messages := make([]client.NewMessage, len(texts))
	for i, text := range texts {
		messages[i] = client.UserMessage(text)
	}
	return messages
}

func numbered(text string, count int) []string {
	texts := make([]string, count)
	for i := range texts {
		texts[i] = fmt.Sprint(text, " ", i+1)
	}
	return texts
}

// messagesOf returns a chat's messages of every kind, oldest first.
func messagesOf(t *testing.T, tk *client.Client, chatID string) []client.Message {
	t.Helper()
	query := client.MessageQuery{Order: client.OldestFirst, Kinds: []client.MessageKind{client.KindAll}}
	messages, err := client.Collect(tk.Messages(t.Context(), chatID, query))
	require.NoError(t, err)
	return messages
}

// awaitStatus returns the tenant's first status that meets the condition.
func awaitStatus(t *testing.T, tk *client.Client, met func(client.MemoryStatus) bool) (status client.MemoryStatus) {
	t.Helper()
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		var err error
		status, err = tk.MemoryStatus(t.Context(), client.Owner{})
		require.NoError(c, err)
		require.True(c, met(status), "the status is %+v", status)
	}, patience, pollEvery)
	return status
}

// awaitIndex returns once all of the tenant's changes are indexed.
func awaitIndex(t *testing.T, tk *client.Client) client.MemoryStatus {
	t.Helper()
	return awaitStatus(t, tk, func(status client.MemoryStatus) bool { return status.Pending == 0 })
}

// searchNow searches the index as it is.
func searchNow(t *testing.T, tk *client.Client, query string) client.SearchResult {
	t.Helper()
	found, err := tk.Search(t.Context(), client.SearchRequest{AgentID: agent, UserID: user, Query: query})
	require.NoError(t, err)
	return found
}

// search waits for earlier writes first.
func search(t *testing.T, tk *client.Client, query string) client.SearchResult {
	t.Helper()
	awaitIndex(t, tk)
	return searchNow(t, tk, query)
}

func bestHit(t *testing.T, tk *client.Client, query string) client.Hit {
	t.Helper()
	found := search(t, tk, query)
	require.NotEmpty(t, found.Hits, "nothing was found for %q; degraded: %v", query, found.Degraded)
	return found.Hits[0]
}

func hitIDs(found client.SearchResult) []string {
	ids := make([]string, len(found.Hits))
	for i, hit := range found.Hits {
		ids[i] = hit.ID
	}
	return ids
}

func concurrently(t *testing.T, count int, do func(i int) error) {
	t.Helper()
	var group errgroup.Group
	for i := range count {
		group.Go(func() error { return do(i) })
	}
	require.NoError(t, group.Wait())
}

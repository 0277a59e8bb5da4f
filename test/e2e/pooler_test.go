package e2e_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/pkg/client"
	"github.com/threadkeep/threadkeep/test/harness"
)

// In transaction mode, requests of different tenants take turns on the same server connections. The
// product logs in as the tables' owner here, whom row-level security binds only once it changes role.
func TestBehindPgBouncerAnEmptyTenantNeitherSeesNorErasesAnothersData(t *testing.T) {
	t.Parallel()
	ctx, system := t.Context(), harness.Start(t, harness.Pooled("transaction"))
	full, empty := tenantOn(t, system), tenantOn(t, system)
	chat := newChat(t, full)
	said := say(t, full, chat, "My holiday is in "+canary+".")
	fact, err := full.CreateFact(ctx, client.NewFact{AgentID: agent, UserID: user, Text: "The user has a house in " + canary + "."})
	require.NoError(t, err)
	awaitIndex(t, full)

	// seenBy names the routes that show a tenant the data.
	seenBy := func(tk *client.Client) (routes []string, err error) {
		var export strings.Builder
		chats, chatsErr := tk.ListChats(ctx, client.ChatQuery{})
		facts, factsErr := tk.ListFacts(ctx, client.FactQuery{})
		found, searchErr := tk.Search(ctx, client.SearchRequest{AgentID: agent, UserID: user, Query: canary})
		exportErr := tk.Export(ctx, client.Owner{}, &export)
		messages, messagesErr := tk.ListMessages(ctx, chat.ID, client.MessageQuery{})
		if errors.Is(messagesErr, client.ErrNotFound) {
			messagesErr = nil
		}
		for route, seen := range map[string]bool{
			"chats": len(chats.Items) > 0, "facts": len(facts.Items) > 0, "search": len(found.Hits) > 0,
			"export": strings.Contains(export.String(), canary), "messages": len(messages.Items) > 0,
		} {
			if seen {
				routes = append(routes, route)
			}
		}
		return routes, errors.Join(chatsErr, factsErr, searchErr, exportErr, messagesErr)
	}
	const clients, rounds, everyRoute = 16, 5, 5
	var erasure client.Erasure
	concurrently(t, clients, func(i int) error {
		tk, want := full, everyRoute
		if i%2 == 0 {
			tk, want = empty, 0
		}
		for round := range rounds {
			routes, err := seenBy(tk)
			if err == nil && i == 0 && round == 1 {
				erasure, err = empty.Erase(ctx, client.Owner{UserID: user})
			}
			if err != nil {
				return err
			}
			if len(routes) != want {
				return fmt.Errorf("client %d should see the data on %d routes, and sees it on %v", i, want, routes)
			}
		}
		return nil
	})

	require.EventuallyWithT(t, func(c *assert.CollectT) {
		now, err := empty.GetErasure(ctx, erasure.ID)
		require.NoError(c, err)
		require.Equal(c, client.ErasureDone, now.Status, "%+v", now.Stores)
	}, patience, pollEvery)
	require.Equal(t, said, messagesOf(t, full, chat.ID))
	kept, err := full.GetFact(ctx, fact.ID)
	require.NoError(t, err)
	require.Equal(t, fact, kept)
	require.ElementsMatch(t, []string{said[0].ID, fact.ID}, hitIDs(search(t, full, canary)))
}

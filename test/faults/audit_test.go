package faults_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/pkg/client"
	"github.com/threadkeep/threadkeep/test/harness"
)

// auditChats reads chats back and lists how they differ from the ledger.
func auditChats(t *testing.T, api *client.Client, chats []*record) (problems []string) {
	t.Helper()
	for _, chat := range chats {
		messages, err := client.Collect(api.Messages(t.Context(), chat.id, client.MessageQuery{Order: client.OldestFirst, Limit: 200}))
		switch missing := errors.Is(err, client.ErrNotFound); {
		case missing && !chat.gone:
			problems = append(problems, "lost: "+chat.id)
		case chat.gone && err == nil:
			problems = append(problems, "back from the dead: "+chat.id)
		case !missing:
			require.NoError(t, err)
			var stored []entry
			for _, message := range messages {
				stored = append(stored, entryOf(message, chat.user))
			}
			problems = append(problems, differences(chat.live, stored)...)
		}
	}
	return problems
}

func differences(acknowledged, stored []entry) (problems []string) {
	copies := map[string]int{}
	for _, e := range stored {
		copies[e.text]++
	}
	for _, e := range acknowledged {
		switch count := copies[e.text]; {
		case count == 0:
			problems = append(problems, "lost: "+e.id)
		case count > 1:
			problems = append(problems, "doubled: "+e.id)
		}
		delete(copies, e.text)
	}
	for text := range copies {
		problems = append(problems, "deleted or never written: "+text)
	}
	if len(problems) == 0 && !slices.Equal(acknowledged, stored) {
		problems = append(problems, fmt.Sprintf("reordered: expected %v, found %v", acknowledged, stored))
	}
	return problems
}

// awaitIndex returns once nothing is pending, which nobody helps along.
func awaitIndex(t *testing.T, api *client.Client) {
	t.Helper()
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		status, err := api.MemoryStatus(t.Context(), client.Owner{})
		require.NoError(c, err)
		require.Zero(c, status.Pending, "%+v", status)
	}, 3*harness.Patience, 200*time.Millisecond)
}

// auditIndex lists how the settled index differs from the ledger. It counts all messages, and
// searches for samples of the live and of the deleted ones.
func auditIndex(t *testing.T, api *client.Client, book *ledger, samples int, random *rand.Rand) (problems []string) {
	t.Helper()
	var live []entry
	for _, chat := range book.since(0) {
		if chat.agent == writerAgent {
			live = append(live, chat.live...)
		}
	}
	status, err := api.MemoryStatus(t.Context(), client.Owner{AgentID: writerAgent})
	require.NoError(t, err)
	if status.Messages != int64(len(live)) {
		problems = append(problems, fmt.Sprintf("the index counts %d messages, and the ledger %d", status.Messages, len(live)))
	}

	for expected, entries := range [][]entry{book.buried(), live} {
		for _, i := range random.Perm(len(entries))[:min(samples, len(entries))] {
			result, err := api.Search(t.Context(), client.SearchRequest{AgentID: writerAgent, UserID: entries[i].user, Query: entries[i].marker(), Limit: 50})
			require.NoError(t, err)
			found := slices.DeleteFunc(result.Hits, func(hit client.Hit) bool { return hit.Text != entries[i].text })
			if len(found) != expected {
				problems = append(problems, fmt.Sprintf("a search has %d hits for %s, not %d", len(found), entries[i].id, expected))
			}
		}
	}
	return problems
}

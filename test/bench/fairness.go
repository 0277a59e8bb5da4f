package main

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/pkg/client"
	"github.com/threadkeep/threadkeep/test/harness"
)

// measureFairness times small changes of one tenant while its long pastes are embedded.
func measureFairness(r *run) {
	t := r.newTenant(harness.Start(r))
	r.remember(t, smallUser, r.writer.messages(chatLength))
	r.awaitIndex(t)
	paste := func(user string, bytes int) (chat string) {
		var log strings.Builder
		for line := 0; log.Len() < bytes; line++ {
			fmt.Fprintf(&log, "2026-03-02T09:%02d:%02dZ worker=%d request=%x status=502\n", line/60%60, line%60, line%7, r.writer.random.Uint64())
		}
		return r.newChat(t, user, []string{log.String()})
	}
	// A search that waits does so for vectors too.
	say := func(user, chat string, waitMs int) time.Duration {
		text := r.writer.message()
		return timed(func() {
			stored, err := t.api.Append(r.Context(), chat, client.UserMessage(text))
			require.NoError(r, err)
			require.Eventually(r, func() bool {
				found, err := t.api.Search(r.Context(), client.SearchRequest{AgentID: agent, UserID: user, Query: text, WaitMs: waitMs})
				return err == nil && slices.ContainsFunc(found.Hits, func(hit client.Hit) bool { return hit.ID == stored[0].ID })
			}, harness.Patience, 10*time.Millisecond)
		})
	}
	report := func(measure string, took time.Duration) {
		require.Positive(r, r.status(t).Pending, "the pastes were embedded too soon")
		r.add(row{measure: measure, figure: ms(took)}, took.Seconds(), atMost(2, " s"))
	}

	quiet := r.newChat(t, "quiet", nil)
	for i := range 20 {
		paste(fmt.Sprint("paster-", i), 20<<10)
	}
	report("One line to searchable by meaning, behind twenty users' 20 KB logs", say("quiet", quiet, 30_000))
	report("The next line to searchable, behind its own chat's 300 KB log", say(largeUser, paste(largeUser, 300<<10), 0))
	report("An erasure, behind them all", timed(func() {
		erasure, err := t.api.Erase(r.Context(), client.Owner{UserID: smallUser})
		require.NoError(r, err)
		require.Eventually(r, func() bool {
			erasure, err = t.api.GetErasure(r.Context(), erasure.ID)
			return err == nil && erasure.Status == client.ErasureDone
		}, harness.Patience, 10*time.Millisecond)
	}))
}

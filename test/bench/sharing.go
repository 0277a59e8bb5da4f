package main

import (
	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/pkg/client"
	"github.com/threadkeep/threadkeep/test/harness"
)

// measureSharing compares a member of many shared chats with a user who has only a history of the same size.
func measureSharing(r *run) {
	const sharedChats, sharedLength = 100, 10
	t := r.newTenant(harness.Start(r))
	for _, user := range []string{"member", "loner"} {
		r.remember(t, user, newWriter(1).messages(smallSize))
	}
	for range sharedChats {
		_, err := t.api.SetParticipant(r.Context(), r.newChat(t, "host", r.writer.messages(sharedLength)), "member", client.Member)
		require.NoError(r, err)
	}
	r.awaitIndex(t)
	times := interleave(rounds, p50(60, r.searching(t, "member")), p50(60, r.searching(t, "loner")))
	r.addTimes("Search, p50, a member of 100 shared chats of 10 messages", times[0], "a member of none, with the same 1,000 of their own", times[1], atMost(2, "×"))
}

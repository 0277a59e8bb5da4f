package main

import (
	"slices"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/pkg/client"
	"github.com/threadkeep/threadkeep/test/harness"
)

// measureBacklog times a burst of messages from the first append until none is pending.
func measureBacklog(r *run) {
	t := r.newTenant(harness.Start(r))
	r.remember(t, smallUser, r.writer.messages(chatLength))
	indexed := r.awaitIndex(t).Messages
	size, model := r.scaled(750), r.embedder()

	rates := interleave(3,
		func() float64 {
			texts := r.writer.messages(size)
			indexed += int64(size)
			return float64(size) / timed(func() {
				r.remember(t, smallUser, texts)
				require.Equal(r, indexed, r.awaitIndex(t).Messages)
			}).Seconds()
		},
		func() float64 {
			texts := r.writer.messages(size)
			return float64(size) / timed(func() {
				_, err := model.EmbedDocuments(r.Context(), texts)
				require.NoError(r, err)
			}).Seconds()
		})
	r.addRates("Indexing a backlog, messages", rates[0], "the bare embedder", rates[1], atLeast(0.7, "×"))
}

func measureFreshness(r *run) {
	system := harness.Start(r)
	t := r.newTenant(system)
	chat := r.newChat(t, smallUser, r.writer.messages(chatLength))
	r.awaitIndex(t)

	// From before the append until a search has returned the message.
	sample := func() time.Duration {
		text := r.writer.message()
		// The worker goes idle, and the append lands at a random point of any polling.
		time.Sleep(time.Duration(50+r.writer.random.IntN(100)) * time.Millisecond)
		return timed(func() {
			stored, err := t.api.Append(r.Context(), chat, client.UserMessage(text))
			require.NoError(r, err)
			hits := r.search(t, client.SearchRequest{UserID: smallUser, Query: text, Limit: 50, WaitMs: 30_000})
			require.True(r, slices.ContainsFunc(hits, func(hit client.Hit) bool { return hit.ID == stored[0].ID }))
		})
	}
	idle := interleave(rounds, p50(7, sample))[0]
	r.add(row{measure: "Append to searchable, p50, idle", figure: ms(idle)}, milliseconds(idle), atMost(150, " ms"))

	importer := r.newTenant(system)
	r.remember(importer, largeUser, r.writer.messages(20_000))
	times := make([]time.Duration, 15)
	for i := range times {
		times[i] = sample()
	}
	require.Positive(r, r.status(importer).Pending, "the other tenant's backlog ended too soon")
	r.add(row{
		measure: "Append to searchable, slowest of 15, while another tenant's 20,000 are indexed",
		figure:  ms(slices.Max(times)) + " (p50 " + ms(median(times)) + ")",
	}, slices.Max(times).Seconds(), atMost(2, " s"))
}

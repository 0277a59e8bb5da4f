package main

import (
	"slices"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/pkg/client"
	"github.com/threadkeep/threadkeep/test/harness"
)

// withRelease starts the last release, with its own defaults.
func (r *run) withRelease() tenant {
	return r.newTenant(harness.Start(r, harness.WithRelease(r)))
}

func measureBacklog(r *run) {
	size, model := r.scaled(750), r.embedder()
	rates := interleave(3, r.indexing(r.newTenant(harness.Start(r)), size), r.indexing(r.withRelease(), size), func() float64 {
		texts := r.writer.messages(size)
		return float64(size) / timed(func() {
			_, err := model.EmbedDocuments(r.Context(), texts)
			require.NoError(r, err)
		}).Seconds()
	})
	r.addRates("Indexing a backlog, messages", rates[0], "`"+harness.Release+"`", rates[1], atLeast(1.8, "×"))
	r.addRates("The same", rates[0], "the bare embedder", rates[2], atLeast(0.7, "×"))
}

// indexing returns a round: a burst of messages, timed from the first append until none is pending.
func (r *run) indexing(t tenant, size int) func() float64 {
	r.remember(t, smallUser, r.writer.messages(chatLength))
	indexed := r.awaitIndex(t).Messages
	return func() float64 {
		texts := r.writer.messages(size)
		indexed += int64(size)
		return float64(size) / timed(func() {
			r.remember(t, smallUser, texts)
			require.Equal(r, indexed, r.awaitIndex(t).Messages)
		}).Seconds()
	}
}

// appendingAndFinding returns a sample of the time from before an append until a search has returned the message.
func (r *run) appendingAndFinding(t tenant) func() time.Duration {
	chat := r.newChat(t, smallUser, r.writer.messages(chatLength))
	r.awaitIndex(t)
	return func() time.Duration {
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
}

func measureFreshness(r *run) {
	system := harness.Start(r)
	sample := r.appendingAndFinding(r.newTenant(system))
	idle := interleave(rounds, p50(7, sample), p50(7, r.appendingAndFinding(r.withRelease())))
	r.addTimes("Append to searchable, p50, idle", idle[0], "`"+harness.Release+"`", idle[1], atMost(0.5, "×"))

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

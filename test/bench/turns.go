package main

import (
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/pkg/client"
	"github.com/threadkeep/threadkeep/test/harness"
	"github.com/threadkeep/threadkeep/test/modeltest"
)

// withModel starts a system whose turns go to the scripted model. Facts are not
// extracted, since the script could not answer that job.
func (r *run) withModel(model *modeltest.Server) tenant {
	options := []harness.Option{harness.With("FACT_EXTRACTION", "off")}
	for name, value := range model.Env("openai") {
		options = append(options, harness.With(name, value))
	}
	return r.newTenant(harness.Start(r, options...))
}

// stream runs a turn to its end, and calls onToken at its first token.
func (r *run) stream(api *client.Client, chat, message string, onToken func()) client.Event {
	var last client.Event
	first := sync.OnceFunc(onToken)
	for event, err := range api.StreamTurn(r.Context(), client.TurnRequest{ChatID: chat, Message: client.Text(message)}) {
		require.NoError(r, err)
		if last = event; event.Type == client.EventToken {
			first()
		}
	}
	require.Equal(r, client.EventDone, last.Type)
	require.Empty(r, last.Degraded, "a degraded reply")
	return last
}

// measureTurn counts all the time to the first token as the product's, since the model answers at once.
func measureTurn(r *run) {
	const samples, history = 10, 10
	t := r.withModel(modeltest.New(r, modeltest.Script(modeltest.Say("Noted."))))
	// With no floor every turn fills its block, which is the most work.
	_, err := t.api.PutAgent(r.Context(), agent, client.AgentDefinition{Memory: client.AgentMemory{MinRelevance: new(0.0)}})
	require.NoError(r, err)
	// Each turn has a chat of its own, so that all have the same history.
	chats := make([]string, rounds*(samples+1))
	for i := range chats {
		chats[i] = r.newChat(t, smallUser, r.writer.messages(history))
	}
	r.remember(t, smallUser, r.writer.messages(smallSize-len(chats)*history))

	turn := func() (toFirstToken time.Duration) {
		chat, question := chats[0], r.writer.question()
		chats = chats[1:]
		r.awaitIndex(t)
		began := time.Now()
		done := r.stream(t.api, chat, question, func() { toFirstToken = time.Since(began) })
		require.Positive(r, done.Budget.Memory, "the turn recalled nothing")
		return toFirstToken
	}
	search := func() time.Duration {
		r.awaitIndex(t)
		return r.searching(t, smallUser)()
	}
	times := interleave(rounds, p50(samples, turn), p50(samples, search))
	added := milliseconds(times[0] - times[1])
	r.add(row{
		measure:  "A turn's first token, p50, " + grouped(smallSize) + " messages in memory",
		figure:   ms(times[0]),
		baseline: "a search: " + ms(times[1]),
		result:   fmt.Sprintf("%+.1f ms", added),
	}, added, atMost(15, " ms more"))
}

// measureStreams holds every stream open until all have had a token.
func measureStreams(r *run) {
	const streams = 200
	var (
		t      tenant
		server *harness.Replica
		before float64
	)
	// The model stops with this task, and takes the server's idle connections to it along.
	ok := perform(r.Context(), r.name, func(modelTask *task) {
		allOpen := make(chan struct{})
		release := sync.OnceFunc(func() { close(allOpen) })
		t = r.withModel(modeltest.New(modelTask, modeltest.Script(modeltest.Reply{Text: "One moment, please.", Hold: allOpen})))
		server = t.system.Replicas(harness.All)[0]
		r.remember(t, smallUser, r.writer.messages(chatLength))
		chats, questions := make([]string, streams), make([]string, streams)
		for i := range chats {
			chats[i], questions[i] = r.newChat(t, smallUser, nil), r.writer.question()
		}
		r.awaitIndex(t)
		before = r.gauge(server, "go_goroutines")

		api := client.New(t.url, t.Key, client.WithHTTPClient(&http.Client{Transport: &http.Transport{DisableKeepAlives: true}}))
		var open atomic.Int64
		r.together(streams, func(i int) {
			// A stream that fails must not leave the others waiting.
			defer release()
			r.stream(api, chats[i], questions[i], func() {
				if open.Add(1) == streams {
					release()
				}
			})
		})
	})
	require.True(r, ok && !r.Failed())

	r.awaitIndex(t)
	after := r.gauge(server, "go_goroutines")
	for deadline := time.Now().Add(10 * time.Second); after > before && time.Now().Before(deadline); time.Sleep(100 * time.Millisecond) {
		after = r.gauge(server, "go_goroutines")
	}
	r.add(row{
		measure:  fmt.Sprintf("Goroutines after %d streams, open at once, ended with no error", streams),
		figure:   fmt.Sprint(after),
		baseline: fmt.Sprint("before them: ", before),
		result:   fmt.Sprintf("%+.0f", after-before),
	}, after-before, atMost(0, " more"))
}

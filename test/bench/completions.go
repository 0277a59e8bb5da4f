package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/test/modeltest"
)

const completionReply = "Noted."

type completionMessage struct {
	Role    string `json:"role"`
	Content string `json:"content"`
}

// firstToken posts a body, and returns the time until a line of the reply holds mark, and the whole reply.
func (r *run) firstToken(url, key string, body []byte, mark string) (took time.Duration, reply string) {
	request, err := http.NewRequestWithContext(r.Context(), http.MethodPost, url+"/v1/chat/completions", bytes.NewReader(body))
	require.NoError(r, err)
	request.Header = http.Header{"Authorization": {"Bearer " + key}, "Content-Type": {"application/json"}}
	began := time.Now()
	response, err := http.DefaultClient.Do(request)
	require.NoError(r, err)
	defer response.Body.Close()
	lines := bufio.NewReader(response.Body)
	for !strings.Contains(reply, mark) {
		line, err := lines.ReadString('\n')
		reply += line
		require.NoError(r, err, reply)
	}
	took = time.Since(began)
	rest, err := io.ReadAll(lines)
	require.NoError(r, err)
	return took, reply + string(rest)
}

// completing returns a sample of the time to a completion's first token in a conversation that names no chat and sends
// its last length messages. Each sample leaves out what the scripted model takes for the same prompt, and also returns
// the time to read the request, which is that of refusing it for ending with a reply.
func (r *run) completing(t tenant, model *modeltest.Server, length int) func() (toFirstToken, reading time.Duration) {
	var history []completionMessage
	for i, text := range r.writer.messages(length) {
		history = append(history, completionMessage{roleAt(i), text})
	}
	send := func(mark string) (time.Duration, string) {
		body, err := json.Marshal(map[string]any{"model": agent, "user": smallUser, "stream": true, "messages": history})
		require.NoError(r, err)
		return r.firstToken(t.url, t.Key, body, mark)
	}
	var chatID string
	return func() (time.Duration, time.Duration) {
		r.awaitIndex(t)
		reading, _ := send("must end with")
		history = append(history, completionMessage{"user", r.writer.question()})
		took, reply := send(completionReply)
		history = append(history[2:], completionMessage{"assistant", completionReply})

		require.Contains(r, reply, `"degraded":[]`)
		_, rest, _ := strings.Cut(reply, `"threadkeep":{"chatId":"`)
		if id, _, _ := strings.Cut(rest, `"`); chatID == "" {
			chatID = id
		} else {
			require.Equal(r, chatID, id, "the conversation left its chat")
		}
		r.awaitIndex(t)
		sent := model.Requests()
		ofModel, _ := r.firstToken(model.URL, modeltest.APIKey, sent[len(sent)-1].Body, completionReply)
		return took - ofModel, reading
	}
}

// measureCompletion compares what a completion adds to a search with what a turn does, and a long history with a short one.
func measureCompletion(r *run) {
	const samples, short, long = 10, 10, 500
	model := modeltest.New(r, modeltest.Script(modeltest.Say(completionReply)))
	t := r.withModel(model)
	chats := make([]string, rounds*(samples+1))
	for i := range chats {
		chats[i] = r.newChat(t, smallUser, r.writer.messages(short))
	}
	turn := func() (toFirstToken time.Duration) {
		chat, question := chats[0], r.writer.question()
		chats = chats[1:]
		r.awaitIndex(t)
		began := time.Now()
		r.stream(t.api, chat, question, func() { toFirstToken = time.Since(began) })
		r.awaitIndex(t)
		sent := model.Requests()
		ofModel, _ := r.firstToken(model.URL, modeltest.APIKey, sent[len(sent)-1].Body, completionReply)
		return toFirstToken - ofModel
	}
	search := func() time.Duration {
		r.awaitIndex(t)
		return r.searching(t, smallUser)()
	}
	ofShort, ofLong := r.completing(t, model, short), r.completing(t, model, long)
	whole := func() time.Duration {
		took, _ := ofShort()
		return took
	}
	afterReading := func(sample func() (time.Duration, time.Duration)) func() time.Duration {
		return p50(samples, func() time.Duration {
			took, reading := sample()
			return took - reading
		})
	}
	times := interleave(rounds, p50(samples, search), p50(samples, turn), p50(samples, whole), afterReading(ofShort), afterReading(ofLong))
	beyond := func(i int) time.Duration { return times[i] - times[0] }
	r.addTimes("A completion's first token beyond the search and the model, p50", beyond(2), "a turn's", beyond(1), atMost(2, "×"))
	r.addTimes(fmt.Sprintf("The same with a history of %d messages, apart from reading the request", long), beyond(4),
		fmt.Sprint("of ", short), beyond(3), atMost(1.25, "×"))
}

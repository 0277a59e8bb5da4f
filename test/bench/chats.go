package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/pkg/client"
	"github.com/threadkeep/threadkeep/test/harness"
)

const appendClients = 16

func measureAppends(r *run) {
	t := r.withPausedWorker()
	text, seconds := r.writer.message(), r.scaled(3)
	pgbench := r.pgbench(t, r.emptyChats(t), text, seconds)
	rates := interleave(rounds, r.appending(t, text, seconds), pgbench)
	r.addRates(fmt.Sprintf("Single-message appends, %d clients", appendClients), rates[0], "`pgbench`", rates[1], atLeast(1, "×"))
}

func (r *run) emptyChats(t tenant) []string {
	chats := make([]string, appendClients)
	for i := range chats {
		chats[i] = r.newChat(t, smallUser, nil)
	}
	return chats
}

// appending returns a round of single appends, each client to a chat of its own.
func (r *run) appending(t tenant, text string, seconds int) func() float64 {
	chats := r.emptyChats(t)
	body, err := json.Marshal(map[string][]client.NewMessage{"messages": {client.UserMessage(text)}})
	require.NoError(r, err)
	return func() float64 {
		var appended atomic.Int64
		until := time.Now().Add(time.Duration(seconds) * time.Second)
		took := timed(func() {
			r.together(len(chats), func(i int) { appended.Add(r.postUntil(t, "/v1/chats/"+chats[i]+"/messages", body, until)) })
		})
		return float64(appended.Load()) / took.Seconds()
	}
}

// postUntil repeats one request on one connection, and counts the replies. Like
// pgbench it does little else, since it shares the processors with the server.
func (r *run) postUntil(t tenant, path string, body []byte, until time.Time) (created int64) {
	host := strings.TrimPrefix(t.url, "http://")
	conn, err := new(net.Dialer).DialContext(r.Context(), "tcp", host)
	require.NoError(r, err)
	defer conn.Close()
	request := fmt.Appendf(nil, "POST %s HTTP/1.1\r\nHost: %s\r\nAuthorization: Bearer %s\r\n"+
		"Content-Type: application/json\r\nContent-Length: %d\r\n\r\n%s", path, host, t.Key, len(body), body)
	for replies := bufio.NewReader(conn); time.Now().Before(until); created++ {
		_, err := conn.Write(request)
		require.NoError(r, err)
		reply, err := http.ReadResponse(replies, nil)
		require.NoError(r, err)
		_, err = io.Copy(io.Discard, reply.Body)
		require.NoError(r, err)
		require.NoError(r, reply.Body.Close())
		if reply.StatusCode != http.StatusCreated {
			require.FailNow(r, "an append was refused", reply.Status)
		}
	}
	return created
}

const pageSize, shortChat = 50, 100

func measurePaging(r *run) {
	t := r.withPausedWorker()
	long := max(r.scaled(100_000), shortChat)
	times := interleave(rounds, r.paging(t, long), r.paging(t, shortChat))
	r.addTimes(fmt.Sprintf("A page of %d, p50, anywhere in a chat of %s", pageSize, grouped(long)),
		times[0], "in a chat of "+grouped(shortChat), times[1], atMost(1.5, "×"))
}

// paging returns a round of pages, at random places in a new chat of that length.
func (r *run) paging(t tenant, length int) func() time.Duration {
	chat := r.newChat(t, smallUser, r.writer.messages(length))
	return p50(200, func() time.Duration {
		return r.page(t, chat, int64(pageSize+1+r.writer.random.IntN(length-pageSize+1)))
	})
}

func (r *run) page(t tenant, chat string, beforeSeq int64) time.Duration {
	return timed(func() {
		page, err := t.api.ListMessages(r.Context(), chat, client.MessageQuery{Limit: pageSize, BeforeSeq: beforeSeq})
		require.NoError(r, err)
		require.Len(r, page.Items, pageSize)
	})
}

// measureAgainstRelease runs the last release beside this build.
func measureAgainstRelease(r *run) {
	now, then := r.withPausedWorker(), r.withPausedWorker(harness.WithRelease(r))
	text, seconds, baseline := r.writer.message(), r.scaled(3), "`"+harness.Release+"`"
	rates := interleave(rounds, r.appending(now, text, seconds), r.appending(then, text, seconds))
	r.addRates(fmt.Sprintf("Single-message appends, %d clients", appendClients), rates[0], baseline, rates[1], atLeast(1, "×"))
	times := interleave(3*rounds, r.paging(now, 1000), r.paging(then, 1000))
	r.addTimes(fmt.Sprintf("A page of %d, p50, in a chat without branches", pageSize), times[0], baseline, times[1], atMost(1, "×"))
}

// branchedChat is a chat in which every hundredth message has an alternative.
type branchedChat struct {
	id     string
	length int
	// ends are two branches of one message each, at the chat's end.
	ends [2]int64
}

func (r *run) newBranchedChat(t tenant, length int) branchedChat {
	chat := branchedChat{id: r.newChat(t, smallUser, nil), length: length, ends: [2]int64{int64(length) - 1, int64(length)}}
	var messages []client.NewMessage
	for i, text := range r.writer.messages(length) {
		message := client.NewMessage{Role: client.Role(roleAt(i)), Content: client.Text(text)}
		if seq := int64(i + 1); seq%shortChat == 0 {
			message.ParentSeq = new(seq - 2)
		}
		messages = append(messages, message)
	}
	for batch := range slices.Chunk(messages, maxAppend) {
		_, err := t.api.Append(r.Context(), chat.id, batch...)
		require.NoError(r, err)
	}
	return chat
}

func measureBranches(r *run) {
	t := r.withPausedWorker()
	long, short := r.newBranchedChat(t, shortChat*r.scaled(1000)), r.newBranchedChat(t, shortChat)
	paging := func(chat branchedChat) func() time.Duration {
		// Each page holds a message that has an alternative.
		return p50(200, func() time.Duration {
			return r.page(t, chat.id, int64(shortChat*(1+r.writer.random.IntN(chat.length/shortChat))+1))
		})
	}
	switching := func(chat branchedChat) func() time.Duration {
		switches := 0
		return p50(100, func() time.Duration {
			to := chat.ends[switches%2]
			switches++
			return timed(func() {
				switched, err := t.api.UpdateChat(r.Context(), chat.id, client.ChatPatch{HeadSeq: &to})
				require.NoError(r, err)
				require.Equal(r, to, switched.HeadSeq)
			})
		})
	}
	where := fmt.Sprintf(", p50, among %s messages and %s branches", grouped(long.length), grouped(long.length/shortChat))
	times := interleave(rounds, paging(long), paging(short))
	r.addTimes(fmt.Sprintf("A page of %d", pageSize)+where, times[0], "among "+grouped(shortChat), times[1], atMost(1.5, "×"))
	times = interleave(rounds, switching(long), switching(short))
	r.addTimes("A switch between two short branches"+where, times[0], "among "+grouped(shortChat), times[1], atMost(1.5, "×"))
}

package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/pkg/client"
)

const appendClients = 16

func measureAppends(r *run) {
	t := r.withPausedWorker()
	text, seconds := r.writer.message(), r.scaled(3)
	pgbench := r.pgbench(t, r.emptyChats(t), text, seconds)
	rates := interleave(rounds, r.appending(t, text, seconds), pgbench)
	r.addRates(fmt.Sprintf("Single-message appends, %d clients", appendClients), rates[0], "`pgbench`", rates[1], atLeast(0.4, "×"))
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

func measurePaging(r *run) {
	const pageSize, short = 50, 100
	t := r.withPausedWorker()
	long := max(r.scaled(100_000), short)
	paging := func(length int) func() time.Duration {
		chat := r.newChat(t, smallUser, r.writer.messages(length))
		return p50(200, func() time.Duration {
			query := client.MessageQuery{Limit: pageSize, BeforeSeq: int64(pageSize + 1 + r.writer.random.IntN(length-pageSize+1))}
			return timed(func() {
				page, err := t.api.ListMessages(r.Context(), chat, query)
				require.NoError(r, err)
				require.Len(r, page.Items, pageSize)
			})
		})
	}
	times := interleave(rounds, paging(long), paging(short))
	r.addTimes(fmt.Sprintf("A page of %d, p50, anywhere in a chat of %s", pageSize, grouped(long)),
		times[0], "in a chat of "+grouped(short), times[1], atMost(1.5, "×"))
}

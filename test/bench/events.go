package main

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/threadkeep/threadkeep/pkg/client"
	"github.com/threadkeep/threadkeep/test/harness"
)

// measureEventStreams follows many chats in which nothing happens.
func measureEventStreams(r *run) {
	const idle = 10 * time.Second
	t := r.withPausedWorker()
	server, chats := t.system.Replicas(harness.Chat)[0], make([]string, r.scaled(1000))
	for i := range chats {
		chats[i] = r.newChat(t, smallUser, r.writer.messages(1))
	}
	// Each query takes a connection from the pool.
	queries := func() float64 {
		const acquires = `threadkeep_db_pool_acquires_total\{pool="chat"\}`
		before := r.gauge(server, acquires)
		time.Sleep(idle)
		return (r.gauge(server, acquires) - before) / idle.Seconds()
	}
	quiet, memory := queries(), r.resident(server)()

	ctx, cancel := context.WithCancel(r.Context())
	var open, ended sync.WaitGroup
	defer ended.Wait()
	defer cancel()
	open.Add(len(chats))
	for _, chat := range chats {
		ended.Go(func() {
			opened := sync.OnceFunc(open.Done)
			for _, err := range t.api.Events(ctx, chat, client.Watch{AfterSeq: new(int64(0))}) {
				if opened(); err != nil && ctx.Err() == nil {
					r.Errorf("a stream failed: %v", err)
				}
			}
		})
	}
	open.Wait()
	// The hub wakes a new stream once.
	time.Sleep(3 * time.Second)
	var watching float64
	peak := peakDuring(r.resident(server), func() { watching = queries() })

	streams := grouped(len(chats)) + " idle event streams"
	r.add(row{
		measure: "Queries a second with " + streams, figure: fmt.Sprintf("%.1f", watching),
		baseline: fmt.Sprintf("with none: %.1f", quiet), result: fmt.Sprintf("%+.1f", watching-quiet),
	}, watching-quiet, atMost(5, " more"))
	r.add(row{measure: "Memory with " + streams, figure: mb(peak), baseline: "with none: " + mb(memory), result: "+" + mb(peak-memory)},
		(peak-memory)/megabyte, atMost(100, " MB more"))
}

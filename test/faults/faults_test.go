// Package faults_test breaks a running Threadkeep in every way that it promises to survive, under
// load, and checks it against a record of what it acknowledged. See docs/faults.md.
package faults_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"testing"
	"text/tabwriter"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/pkg/client"
	"github.com/threadkeep/threadkeep/test/harness"
)

var (
	full = flag.Bool("full", false, "make 100,000 writes, and audit the index after each fault instead of after the last")
	seed = flag.Uint64("seed", 1, "decides the order of the faults and what is written")
	only = flag.String("only", "", "run only the faults whose names match this regular expression")
)

// scale is how hard and how long the suite works.
type scale struct {
	writes, writers       int
	writePause, readPause time.Duration
	faultTime             time.Duration
	// samples is how many live messages, and how many deleted ones, an audit searches for.
	samples int
}

var (
	shortScale = scale{writes: 500, writers: 3, writePause: 60 * time.Millisecond, readPause: 100 * time.Millisecond, faultTime: 200 * time.Millisecond, samples: 20}
	fullScale  = scale{writes: 100_000, writers: 16, writePause: 25 * time.Millisecond, readPause: 25 * time.Millisecond, faultTime: 3 * time.Second, samples: 50}
)

func TestFaults(t *testing.T) {
	t.Parallel()
	scale, random, faults := shortScale, rand.New(rand.NewPCG(*seed, 0)), catalog()
	if *full {
		scale = fullScale
	}
	quota := int64(scale.writes/len(faults) + 1)
	chosen, err := regexp.Compile(*only)
	require.NoError(t, err)
	faults = slices.DeleteFunc(faults, func(f fault) bool { return !chosen.MatchString(f.name) })
	require.NotEmpty(t, faults, "no fault is called %q", *only)
	random.Shuffle(len(faults), func(i, j int) { faults[i], faults[j] = faults[j], faults[i] })

	w, began := newWorld(t), time.Now()
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	defer func() { _ = table.Flush() }()
	fmt.Fprintln(table, "Fault\tHit in flight\tWrites\tRepeated\tSearches\tTurns\tBack in service\tPending 0 after load")
	for _, fault := range faults {
		r := &round{world: w, t: t, fault: fault, scale: scale, random: random}
		t.Log(fault.name)
		fmt.Fprintln(table, r.run(quota))
		require.False(t, t.Failed(), "after %q with -seed %d", fault.name, *seed)
	}

	awaitIndex(t, w.api)
	require.Empty(t, auditChats(t, w.api, w.ledger.since(0)))
	require.Empty(t, auditIndex(t, w.api, w.ledger, scale.samples, random))
	require.GreaterOrEqual(t, w.ledger.writes.Load(), quota*int64(len(faults)))
	fmt.Fprintf(table, "\nSeed %d: %d acknowledged writes to %d chats, %d messages deleted, in %s. Every audit passed.\n",
		*seed, w.ledger.writes.Load(), len(w.ledger.since(0)), len(w.ledger.buried()), time.Since(began).Round(time.Second))
}

// run strikes under load, keeps the load up until quota writes are acknowledged, and audits.
// It returns a row of figures.
func (r *round) run(quota int64) string {
	earlierChats, earlierWrites := len(r.ledger.since(0)), r.ledger.writes.Load()
	written := func() int64 { return r.ledger.writes.Load() - earlierWrites }
	if r.fault.prepare != nil {
		r.fault.prepare(r)
	}
	r.load = startLoad(r.t, r.api, r.ledger, r.scale, r.random)
	r.await("the load to start", func() int64 { return min(written()-quota/10-2*int64(r.scale.writers), r.load.searches.Load()) })

	hit := r.fault.strike(r)
	back := timed(r.awaitService)
	r.await("the quota of writes", func() int64 { return written() - quota + 1 })
	r.load.stop()
	if !r.fault.stopsWrites {
		assert.Zero(r.t, r.load.failedWrites.Load(), "writes to live chats failed while the chat role and its database were up")
	}

	settled := "-"
	if *full {
		settled = timed(func() { awaitIndex(r.t, r.api) })
		assert.Empty(r.t, auditIndex(r.t, r.api, r.ledger, r.scale.samples, r.random))
	}
	assert.Empty(r.t, auditChats(r.t, r.api, r.ledger.since(earlierChats)))
	return fmt.Sprintf("%s\t%s\t%d\t%d\t%d\t%d\t%s\t%s", r.fault.name, hit, written(),
		r.load.failedWrites.Load(), r.load.searches.Load(), r.load.turns.Load(), back, settled)
}

// awaitService returns once every process is ready, a new message is found by a search that lacks
// nothing, and a turn has succeeded. No process is restarted to get there.
func (r *round) awaitService() {
	turns := r.load.turns.Load()
	r.AwaitReady(r.t)
	// A scope of its own has no earlier work to wait for.
	user := fmt.Sprint("probe-", r.ledger.markers.Add(1))
	message := client.UserMessage("The lights are back on.")
	message.ExternalID = "probe"
	require.EventuallyWithT(r.t, func(c *assert.CollectT) {
		chat, err := r.api.CreateChat(r.t.Context(), client.NewChat{AgentID: "probe", UserID: user, ExternalID: "probe"})
		require.NoError(c, err)
		_, err = r.api.Append(r.t.Context(), chat.ID, message)
		require.NoError(c, err)
		result, err := r.api.Search(r.t.Context(), client.SearchRequest{AgentID: "probe", UserID: user, Query: user + " lights", WaitMs: 3000})
		require.NoError(c, err)
		require.Empty(c, result.Degraded)
		require.Len(c, result.Hits, 1)
	}, harness.Patience, 100*time.Millisecond)
	r.await("a turn to succeed", func() int64 { return r.load.turns.Load() - turns })
}

func timed(fn func()) string {
	began := time.Now()
	fn()
	return fmt.Sprintf("%.1f s", time.Since(began).Seconds())
}

package main

import (
	"cmp"
	"context"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/test/harness"
)

// rounds is odd, so that a median is a figure that was measured.
const rounds = 5

func median[T cmp.Ordered](values []T) T {
	return slices.Sorted(slices.Values(values))[len(values)/2]
}

// interleave runs the contenders in turn, n times, so that a drift in the
// machine's speed falls on all alike. It returns the median of each.
func interleave[T cmp.Ordered](n int, contenders ...func() T) []T {
	results := make([][]T, len(contenders))
	for round := range n {
		for turn := range contenders {
			i := (round + turn) % len(contenders)
			results[i] = append(results[i], contenders[i]())
		}
	}
	medians := make([]T, len(contenders))
	for i := range results {
		medians[i] = median(results[i])
	}
	return medians
}

// p50 makes a round of several samples, after one that only warms up.
func p50(samples int, sample func() time.Duration) func() time.Duration {
	return func() time.Duration {
		sample()
		times := make([]time.Duration, samples)
		for i := range times {
			times[i] = sample()
		}
		return median(times)
	}
}

func timed(work func()) time.Duration {
	began := time.Now()
	work()
	return time.Since(began)
}

// peakDuring returns the highest reading taken while work ran.
func peakDuring(read func() float64, work func()) float64 {
	var (
		peak    float64
		sampler sync.WaitGroup
	)
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	sampler.Go(func() {
		for tick := time.Tick(100 * time.Millisecond); ctx.Err() == nil; <-tick {
			peak = max(peak, read())
		}
	})
	work()
	stop()
	sampler.Wait()
	return max(peak, read())
}

// gauge reads one of a process's Prometheus metrics.
func (r *run) gauge(replica *harness.Replica, name string) float64 {
	listener := harness.System{URL: replica.MetricsURL}
	_, text := listener.Send(r, "", http.MethodGet, "/metrics", nil)
	match := regexp.MustCompile(`(?m)^` + name + ` (\S+)$`).FindSubmatch(text)
	require.NotNil(r, match, "no metric %s", name)
	value, err := strconv.ParseFloat(string(match[1]), 64)
	require.NoError(r, err)
	return value
}

func (r *run) resident(replica *harness.Replica) func() float64 {
	return func() float64 { return r.gauge(replica, "process_resident_memory_bytes") }
}

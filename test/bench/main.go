// Command bench measures Threadkeep through its public API, each figure beside
// its baseline, and prints a Markdown table. docs/performance.md has the method.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/cmd/threadkeep/devstack"
	"github.com/threadkeep/threadkeep/services/memory/data/embedding"
	"github.com/threadkeep/threadkeep/test/testenv"
)

type benchmark struct {
	name    string
	measure func(*run)
}

var benchmarks = []benchmark{
	{"append", measureAppends},
	{"page", measurePaging},
	{"release", measureAgainstRelease},
	{"branches", measureBranches},
	{"events", measureEventStreams},
	{"search", measureSearch},
	{"delete", measureSearchAfterDelete},
	{"filter", measureMetadataFilter},
	{"sharing", measureSharing},
	{"million", measureMillion},
	{"resident", measureResident},
	{"backlog", measureBacklog},
	{"folder", measureFolder},
	{"files", measureFiles},
	{"freshness", measureFreshness},
	{"fairness", measureFairness},
	{"turn", measureTurn},
	{"completion", measureCompletion},
	{"streams", measureStreams},
	{"context", measureContext},
	{"import", measureImport},
	{"bulk", measureBulk},
	{"sizing", measureSizing},
	{"citus", measureCitus},
}

func main() {
	var names []string
	for _, b := range benchmarks {
		names = append(names, b.name)
	}
	scale := flag.Float64("scale", 1, "multiply the large sizes and the durations by this, for a quick look")
	flag.Usage = func() {
		fmt.Fprintf(os.Stderr, "usage: bench [-scale F] [NAME...]\nNAME is one of: %s\n", strings.Join(names, " "))
		flag.PrintDefaults()
	}
	flag.Parse()
	if *scale <= 0 || slices.ContainsFunc(flag.Args(), func(name string) bool { return !slices.Contains(names, name) }) {
		flag.Usage()
		os.Exit(2)
	}
	chosen := slices.DeleteFunc(benchmarks, func(b benchmark) bool {
		return flag.NArg() > 0 && !slices.Contains(flag.Args(), b.name)
	})
	if !measure(chosen, *scale) {
		os.Exit(1)
	}
}

// measure reports whether every benchmark ran to its end. A missed target is a
// result, and shows in the table.
func measure(chosen []benchmark, scale float64) bool {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	began := time.Now()
	s := &suite{scale: scale, writer: newWriter(1), models: map[string]embedding.Embedder{}}
	ok := perform(ctx, "bench", func(whole *task) {
		s.startPostgres(whole)
		for _, b := range chosen {
			started := time.Now()
			if !perform(ctx, b.name, func(t *task) { b.measure(&run{task: t, suite: s, whole: whole}) }) {
				s.table.rows = append(s.table.rows, row{measure: "`" + b.name + "`", figure: "failed to run"})
				whole.Fail()
			}
			whole.Logf("%s took %s", b.name, time.Since(started).Round(time.Second))
			if ctx.Err() != nil {
				break
			}
		}
	})
	s.table.print(os.Stdout, scale, time.Since(began))
	return ok
}

// startPostgres gives the harness a server with the settings of `threadkeep dev`,
// so commits reach the disk, as they need not in tests.
func (s *suite) startPostgres(t *task) {
	var err error
	s.postgres, err = devstack.StartPostgres(t.Context(), devstack.ServerOptions{Dir: testenv.Dir(t), Progress: os.Stderr})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, s.postgres.Crash()) })
	require.NoError(t, os.Setenv("TEST_POSTGRES_URL", s.postgres.URL()))
}

// Command eval measures how well search finds the evidence for labelled
// questions, through the public API. docs/search.md describes the data it reads.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/threadkeep/threadkeep/pkg/client"
	"github.com/threadkeep/threadkeep/services/memory/domain/rank"
)

type options struct {
	data, dir, url, misses string
	code                   bool
	distractors            string
	half                   int
	disable                []string
	ablate, block          bool
}

func main() {
	var o options
	flag.StringVar(&o.data, "data", "test/eval/testdata", "a corpus, a set of corpora, or a folder of sets")
	flag.StringVar(&o.dir, "dir", filepath.Join(os.TempDir(), fmt.Sprint("threadkeep-eval-", os.Getuid())), "where the server keeps its index between runs")
	flag.StringVar(&o.url, "url", "", "use this running server, with the key in THREADKEEP_API_KEY, instead of starting one")
	flag.StringVar(&o.misses, "misses", "", "write the questions with missing evidence to this file")
	flag.StringVar(&o.distractors, "everyday", "", "also ask the everyday cases, each person's among the messages of a corpus in this folder")
	flag.IntVar(&o.half, "half", 0, "1 for every second corpus of a set, to fit weights on, or 2 for the others")
	flag.BoolVar(&o.block, "block", false, "also measure the memory block")
	flag.BoolVar(&o.code, "code", true, "also ask the questions about a public repository; not with -url")
	flag.BoolVar(&o.ablate, "ablate", false, "also measure with each signal off in turn")
	flag.Func("disable", fmt.Sprintf("signals to switch off, separated by commas: %v", rank.Signals()), func(list string) error {
		for name := range strings.SplitSeq(list, ",") {
			if !slices.Contains(rank.Signals(), rank.Signal(name)) {
				return fmt.Errorf("%q is no signal", name)
			}
			o.disable = append(o.disable, name)
		}
		return nil
	})
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, o)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "eval:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, o options) error {
	corpora, err := chooseCorpora(o)
	if err != nil {
		return err
	}
	if o.url != "" {
		return evaluate(ctx, client.New(o.url, os.Getenv("THREADKEEP_API_KEY")), corpora, o, os.Stdout, os.Stderr)
	}
	fmt.Fprintln(os.Stderr, "Starting Threadkeep in", o.dir)
	running, stop, err := startServer(ctx, o.dir)
	if err != nil {
		return err
	}
	if err = evaluate(ctx, client.New(running.url, running.key), corpora, o, os.Stdout, os.Stderr); err == nil && o.code {
		err = measureCode(ctx, running, os.Stdout, os.Stderr)
	}
	return errors.Join(err, stop())
}

func chooseCorpora(o options) ([]corpus, error) {
	if o.half < 0 || o.half > 2 {
		return nil, errors.New("-half must be 1 or 2")
	}
	corpora, err := findCorpora(o.data)
	if err == nil && o.distractors != "" {
		var others []corpus
		if others, err = findCorpora(o.distractors); err == nil {
			others, err = everydayCorpora(others)
		}
		corpora = append(corpora, others...)
	}
	if o.half > 0 {
		corpora = half(corpora, o.half-1)
	}
	return corpora, err
}

func evaluate(ctx context.Context, api *client.Client, corpora []corpus, o options, out, progress io.Writer) error {
	model, err := index(ctx, api, corpora, progress)
	if err != nil {
		return err
	}
	outcomes, err := askAll(ctx, api, corpora, o.disable)
	if err != nil {
		return err
	}
	fmt.Fprintf(out, "Model: %s\n\n", model)
	printFigures(out, outcomes)
	if o.misses != "" {
		if err := writeMisses(o.misses, outcomes); err != nil {
			return err
		}
	}
	if o.block {
		if err := measureBlocks(ctx, api, corpora, out); err != nil {
			return err
		}
	}
	if !o.ablate {
		return nil
	}
	printAblation(out, "as above", outcomes, true)
	for _, signal := range rank.Signals() {
		if outcomes, err = askAll(ctx, api, corpora, append(slices.Clip(o.disable), string(signal))); err != nil {
			return err
		}
		printAblation(out, "without "+string(signal), outcomes, false)
	}
	return nil
}

// index makes every corpus searchable, and returns the name of the model.
func index(ctx context.Context, api *client.Client, corpora []corpus, progress io.Writer) (model string, err error) {
	fmt.Fprintf(progress, "Loading %d corpora\n", len(corpora))
	for _, c := range corpora {
		if err := load(ctx, api, c); err != nil {
			return "", fmt.Errorf("%s/%s: %w", c.set, c.name, err)
		}
	}
	for _, c := range corpora {
		if model, err = awaitIndex(ctx, api, c, progress); err != nil {
			return "", fmt.Errorf("%s/%s: %w", c.set, c.name, err)
		}
	}
	return model, nil
}

func askAll(ctx context.Context, api *client.Client, corpora []corpus, disable []string) ([]outcome, error) {
	var all []outcome
	for _, c := range corpora {
		outcomes, err := ask(ctx, api, c, disable)
		if err != nil {
			return nil, err
		}
		all = append(all, outcomes...)
	}
	if len(all) == 0 {
		return nil, errors.New("no question has evidence")
	}
	return all, nil
}

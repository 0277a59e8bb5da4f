package main

import (
	"context"
	"fmt"
	"os"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
)

// task is the part of testing.TB that the harness and require use, outside a test.
type task struct {
	testing.TB

	ctx      context.Context
	name     string
	failed   atomic.Bool
	cleanups []func()
}

// perform runs work and then its cleanups, and reports whether nothing failed.
func perform(ctx context.Context, name string, work func(*task)) bool {
	ctx, cancel := context.WithCancel(ctx)
	t := &task{ctx: ctx, name: name}
	alone(func() { work(t) })
	cancel()
	for _, cleanup := range slices.Backward(t.cleanups) {
		alone(cleanup)
	}
	return !t.Failed()
}

// alone gives fn a goroutine for FailNow to end.
func alone(fn func()) {
	var running sync.WaitGroup
	running.Go(fn)
	running.Wait()
}

func (t *task) Context() context.Context { return t.ctx }
func (t *task) Name() string             { return t.name }
func (t *task) Helper()                  {}
func (t *task) Cleanup(fn func())        { t.cleanups = append(t.cleanups, fn) }
func (t *task) Failed() bool             { return t.failed.Load() }
func (t *task) Fail()                    { t.failed.Store(true) }

func (t *task) FailNow() {
	t.Fail()
	runtime.Goexit()
}

func (t *task) Logf(format string, args ...any) {
	fmt.Fprintf(os.Stderr, "%s: %s\n", t.name, fmt.Sprintf(format, args...))
}

func (t *task) Errorf(format string, args ...any) {
	t.Fail()
	t.Logf(format, args...)
}

// together runs work on n goroutines, and ends the caller if any of them failed.
func (t *task) together(n int, work func(i int)) {
	var running sync.WaitGroup
	for i := range n {
		running.Go(func() { work(i) })
	}
	running.Wait()
	if t.Failed() {
		t.FailNow()
	}
}

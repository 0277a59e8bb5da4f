package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"github.com/threadkeep/threadkeep/cmd/threadkeep/devstack"
	"github.com/threadkeep/threadkeep/test/harness"
)

// passedOn are the settings that an evaluation takes from its own environment.
// No database is among them, so it never writes to the developer's.
var passedOn = []string{
	"EMBEDDING_PROVIDER", "EMBEDDING_MODEL", "EMBEDDING_BASE_URL", "EMBEDDING_API_KEY", "EMBEDDING_THREADS", "EMBEDDING_CACHE_DIR",
	"RERANK_PROVIDER", "RERANK_MODEL", "RERANK_URL", "RERANK_API_KEY", "RERANK_CANDIDATES", "RERANK_TIMEOUT", "ONNXRUNTIME_LIBRARY",
}

// build returns THREADKEEP_BINARY, or else a fresh build of the checkout in dir. Only that build
// keeps vectors in EMBEDDING_CACHE_DIR.
func build(ctx context.Context, dir string) (string, error) {
	if binary := os.Getenv("THREADKEEP_BINARY"); binary != "" {
		return binary, nil
	}
	binary := filepath.Join(dir, "threadkeep")
	cmd := exec.CommandContext(ctx, "go", "build", "-tags=eval", "-buildvcs=false", "-o", binary, "github.com/threadkeep/threadkeep/cmd/threadkeep")
	if output, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("build threadkeep: %w\n%s", err, output)
	}
	return binary, nil
}

// server is a running `threadkeep dev`.
type server struct{ binary, url, key string }

// startServer runs `threadkeep dev` on dir, where the index stays for the next run.
func startServer(ctx context.Context, dir string) (_ server, stop func() error, err error) {
	if dir, err = filepath.Abs(dir); err != nil {
		return server{}, nil, err
	}
	data := filepath.Join(dir, "dev")
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return server{}, nil, err
	}
	binary, err := build(ctx, dir)
	if err != nil {
		return server{}, nil, err
	}
	// Its return is the sign that the server is ready.
	envFile := filepath.Join(data, "env")
	if err := os.Remove(envFile); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return server{}, nil, err
	}
	log, err := os.Create(filepath.Join(dir, "log"))
	if err != nil {
		return server{}, nil, err
	}
	defer log.Close()

	settings := map[string]string{"EMBEDDING_CACHE_DIR": filepath.Join(dir, "vectors")}
	for _, name := range passedOn {
		if value := os.Getenv(name); value != "" {
			settings[name] = value
		}
	}
	cmd := exec.CommandContext(context.WithoutCancel(ctx), binary, "dev", "--dir", data, "--addr", "127.0.0.1:0")
	cmd.Env, cmd.Stdout, cmd.Stderr = harness.Environment(settings), log, log
	process, err := devstack.StartProcess(cmd, syscall.SIGKILL)
	if err != nil {
		return server{}, nil, err
	}
	stop = func() error {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
		defer cancel()
		return process.Stop(ctx, syscall.SIGTERM)
	}
	var env map[string]string
	err = process.Await(ctx, func(context.Context) (err error) {
		env, err = harness.ReadEnv(envFile)
		return err
	})
	if err != nil {
		return server{}, nil, errors.Join(fmt.Errorf("start threadkeep (see %s): %w", log.Name(), err), stop())
	}
	return server{binary: binary, url: env["THREADKEEP_URL"], key: env["THREADKEEP_API_KEY"]}, stop, nil
}

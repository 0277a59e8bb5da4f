// Package dev runs a whole installation from one folder.
package dev

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"

	"go.uber.org/fx"

	"github.com/threadkeep/threadkeep/cmd/threadkeep/devstack"
	"github.com/threadkeep/threadkeep/cmd/threadkeep/internal/role"
	"github.com/threadkeep/threadkeep/internal/httpapi"
	"github.com/threadkeep/threadkeep/internal/settings"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	"github.com/threadkeep/threadkeep/services/console/site"
	"github.com/threadkeep/threadkeep/services/memory/data/embedding"
)

const tenant = "dev"

// Options describe a run.
type Options struct {
	Dir string
	// Addr is empty to take HTTP_ADDR, or else PreferredAddr.
	Addr        string
	Environment settings.Environment
	// ServersOnly starts no role and migrates nothing, so that a backup can be restored.
	ServersOnly bool
	// Out gets the URL and the key; Progress hears of installations.
	Out, Progress io.Writer
}

// Run serves until ctx ends, and then stops its private servers.
func Run(ctx context.Context, options Options) (err error) {
	named := namedByUser(options.Environment, options.Dir)
	fmt.Fprintln(options.Progress, "Starting the servers.")
	stack, err := devstack.Start(ctx, devstack.Options{
		Dir:      options.Dir,
		Getenv:   func(name string) string { return named[name] },
		Progress: options.Progress,
	})
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancelCause(ctx)
	stack.Watch(ctx, stop)
	defer func() {
		stop(nil)
		if cause := context.Cause(ctx); errors.Is(cause, devstack.ErrServerDied) {
			err = cause
		}
		err = errors.Join(err, stack.Close())
	}()

	// Scripts take the file as the sign that this run is ready.
	envFile := filepath.Join(stack.Dir, "env")
	if err := os.Remove(envFile); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	environment, err := completeSettings(ctx, named, stack, options.Addr)
	if err != nil {
		return err
	}
	if options.ServersOnly {
		return awaitRestore(ctx, options, envFile, environment)
	}
	fmt.Fprintln(options.Progress, "Preparing the embedding model and the databases.")
	if err := prepare(ctx, environment); err != nil {
		return err
	}

	var (
		keys     *access.Service
		address  *httpapi.Address
		links    *site.SignInLinks
		welcomed atomic.Bool
	)
	application := fx.Options(role.All.Application(withProcessSettings(environment, stack.Dir)), fx.Populate(&keys, &address, &links),
		fx.Decorate(func(log *slog.Logger) *slog.Logger { return slog.New(quietAtStart{log.Handler(), &welcomed}) }))
	return role.Serve(ctx, application, func() error {
		key, err := tenantKey(ctx, keys, filepath.Join(stack.Dir, "api-key"))
		if err != nil {
			return err
		}
		if err := writeEnvFile(envFile, environment, address.URL(), key); err != nil {
			return err
		}
		defer welcomed.Store(true)
		return welcome(options.Out, installation{URL: address.URL(), Key: key, SignIn: address.URL() + links.Mint(key), EnvFile: envFile})
	})
}

// awaitRestore says how to reach the servers, and keeps them up until ctx ends.
func awaitRestore(ctx context.Context, options Options, envFile string, environment settings.Environment) error {
	if err := writeEnvFile(envFile, environment, "http://"+environment["HTTP_ADDR"], ""); err != nil {
		return err
	}
	fmt.Fprintf(options.Out, "Only the servers are running, until Ctrl-C. Their URLs are in %s.\n", envFile)
	<-ctx.Done()
	return nil
}

// prepare does what an operator would do before `serve`.
func prepare(ctx context.Context, environment settings.Environment) error {
	// Checked first, so that a mistyped setting does not wait for a download.
	report, err := settings.Inspect(role.All.Application(environment))
	if err := cmp.Or(err, report.Problems.Err()); err != nil {
		return err
	}
	model, err := settings.Load[embedding.Settings](environment)
	if err != nil {
		return err
	}
	if err := embedding.Fetch(ctx, model); err != nil {
		return err
	}
	return role.Migrate(ctx, environment, io.Discard)
}

// tenantKey returns the key of earlier runs, or a new one if that no longer works.
func tenantKey(ctx context.Context, keys *access.Service, path string) (string, error) {
	if kept, err := os.ReadFile(path); err == nil {
		key := strings.TrimSpace(string(kept))
		if _, err := keys.Identify(ctx, access.HashKey(key)); !errors.Is(err, access.ErrUnauthorized) {
			return key, err
		}
	}
	minted, err := keys.Mint(ctx, access.AdminCaller, access.KeySpec{Tenant: tenant, Name: "threadkeep dev"})
	if err != nil {
		return "", fmt.Errorf("mint a key: %w", err)
	}
	return minted.Secret, devstack.WriteFile(path, []byte(minted.Secret+"\n"))
}

package role

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"go.uber.org/dig"
	"go.uber.org/fx"

	"github.com/threadkeep/threadkeep/internal/logging"
	"github.com/threadkeep/threadkeep/internal/settings"
)

// stopTimeout covers draining requests and then stopping every slice.
const stopTimeout = 40 * time.Second

// frame is what every application stands on: settings, logs and metrics.
func frame(environment settings.Environment) fx.Option {
	return fx.Module("frame",
		fx.Supply(environment),
		settings.Provide[logging.Settings](),
		fx.Provide(
			func(settings logging.Settings) *slog.Logger { return logging.New(os.Stderr, settings) },
			fx.Annotate(newRegistry, fx.As(new(prometheus.Registerer)), fx.As(new(prometheus.Gatherer))),
		),
	)
}

func newRegistry() *prometheus.Registry {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return registry
}

// Build constructs an application without starting it, and points each target
// at the part of its type. Nothing listens and no background work runs, so a
// command can use the services beside a running installation.
func Build(application fx.Option, targets ...any) error {
	_, err := build(fx.Options(application, fx.Populate(targets...)))
	return err
}

// Serve runs an application until ctx ends, then stops it gracefully. It calls
// started, if that is not nil, once the application is listening.
func Serve(ctx context.Context, application fx.Option, started func() error) error {
	app, err := build(application)
	if err != nil {
		return err
	}
	if err := app.Start(ctx); err != nil {
		return err
	}
	if started != nil {
		err = started()
	}
	if err == nil {
		<-ctx.Done()
	}
	stopping, cancel := context.WithTimeout(context.WithoutCancel(ctx), stopTimeout)
	defer cancel()
	return errors.Join(err, app.Stop(stopping))
}

func build(application fx.Option) (*fx.App, error) {
	report, err := settings.Inspect(application)
	if err != nil {
		return nil, err
	}
	if err := report.Problems.Err(); err != nil {
		return nil, err
	}
	app := fx.New(fx.NopLogger, application)
	if err := app.Err(); err != nil {
		// The rest of the chain is the path through the graph, which no operator can act on.
		return nil, dig.RootCause(err)
	}
	return app, nil
}

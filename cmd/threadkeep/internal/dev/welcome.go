package dev

import (
	"context"
	_ "embed"
	"io"
	"log/slog"
	"sync/atomic"
	"text/template"
)

//go:embed welcome.txt
var welcomeText string

// installation is what a newcomer needs to know.
type installation struct {
	URL, Key, SignIn, EnvFile string
}

func welcome(out io.Writer, ready installation) error {
	return template.Must(template.New("welcome").Parse(welcomeText)).Execute(out, ready)
}

// quietAtStart drops all but warnings and errors until the welcome has been printed, so that it is not buried.
type quietAtStart struct {
	slog.Handler

	welcomed *atomic.Bool
}

func (q quietAtStart) Enabled(ctx context.Context, level slog.Level) bool {
	return (level >= slog.LevelWarn || q.welcomed.Load()) && q.Handler.Enabled(ctx, level)
}

// Package logging builds the structured logger and carries the request id to it.
package logging

import (
	"context"
	"io"
	"log/slog"
)

// Settings choose how much is logged and in which form.
type Settings struct {
	Level  slog.Level `env:"LOG_LEVEL" envDefault:"info"`
	Format string     `env:"LOG_FORMAT" envDefault:"json"`
}

// Problems lists what is wrong with the settings.
func (s Settings) Problems() []string {
	if s.Format != "json" && s.Format != "text" {
		return []string{"LOG_FORMAT must be json or text"}
	}
	return nil
}

// New returns a logger that adds the context's request id to each line.
func New(out io.Writer, settings Settings) *slog.Logger {
	options := &slog.HandlerOptions{Level: settings.Level}
	if settings.Format == "text" {
		return slog.New(requestHandler{slog.NewTextHandler(out, options)})
	}
	return slog.New(requestHandler{slog.NewJSONHandler(out, options)})
}

type requestIDKey struct{}

// WithRequestID marks the context as belonging to one request.
func WithRequestID(ctx context.Context, id string) context.Context {
	return context.WithValue(ctx, requestIDKey{}, id)
}

// RequestID returns the context's request id, or "" outside a request.
func RequestID(ctx context.Context) string {
	id, _ := ctx.Value(requestIDKey{}).(string)
	return id
}

type requestHandler struct{ slog.Handler }

func (h requestHandler) Handle(ctx context.Context, record slog.Record) error {
	if id := RequestID(ctx); id != "" {
		record.AddAttrs(slog.String("requestId", id))
	}
	return h.Handler.Handle(ctx, record)
}

func (h requestHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return requestHandler{h.Handler.WithAttrs(attrs)}
}

func (h requestHandler) WithGroup(name string) slog.Handler {
	return requestHandler{h.Handler.WithGroup(name)}
}

package httpapi

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	"go.uber.org/fx"
)

const (
	headerTimeout = 10 * time.Second
	idleTimeout   = 2 * time.Minute
	// drainTimeout is how long open requests get to end at shutdown.
	drainTimeout = 15 * time.Second
)

// Address is where the role listens. It is safe to hold from the start, but a
// port of 0 becomes a real one only once the application has started.
type Address struct {
	mu    sync.Mutex
	bound *net.TCPAddr
}

// URL returns the base URL at which this process reaches its own API.
func (a *Address) URL() string {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.bound == nil {
		return ""
	}
	own := *a.bound
	if own.IP.IsUnspecified() {
		own.IP = net.IPv4(127, 0, 0, 1)
	}
	return "http://" + own.String()
}

// serve runs a server for the application's lifetime. The setting's name is for errors.
func serve(lifecycle fx.Lifecycle, log *slog.Logger, setting, addr string, handler http.Handler, listening func(*net.TCPAddr)) {
	server := &http.Server{
		Handler:           handler,
		ReadHeaderTimeout: headerTimeout,
		IdleTimeout:       idleTimeout,
		ErrorLog:          slog.NewLogLogger(log.Handler(), slog.LevelWarn),
	}
	start := func(ctx context.Context) error {
		listener, err := new(net.ListenConfig).Listen(ctx, "tcp", addr)
		if err != nil {
			return fmt.Errorf("%s: %w", setting, err)
		}
		if bound, ok := listener.Addr().(*net.TCPAddr); ok {
			listening(bound)
		}
		go func() {
			if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
				log.Error("the listener failed", "setting", setting, "error", err)
			}
		}()
		return nil
	}
	stop := func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, drainTimeout)
		defer cancel()
		if server.Shutdown(ctx) != nil {
			log.WarnContext(ctx, "closing requests that did not end in time")
			return server.Close()
		}
		return nil
	}
	lifecycle.Append(fx.StartStopHook(start, stop))
}

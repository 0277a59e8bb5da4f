package httpapi

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/fx"
)

const (
	headerTimeout = 10 * time.Second
	idleTimeout   = 2 * time.Minute
	// At shutdown, clients get leaveTimeout to give up their connections, and
	// then open requests get drainTimeout to end.
	leaveTimeout = 2 * time.Second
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

// server is a listener that runs for the application's lifetime.
type server struct {
	// setting names the address in errors.
	setting   string
	log       *slog.Logger
	handler   http.Handler
	listening func(*net.TCPAddr)

	http        http.Server
	listener    net.Listener
	connections atomic.Int64
	// leaving ends when the server is told to stop.
	leaving context.Context
	leave   context.CancelFunc
}

// leavingKey gives a request the context that ends when its server is told to stop.
type leavingKey struct{}

func serve(lifecycle fx.Lifecycle, log *slog.Logger, setting, addr string, handler http.Handler, listening func(*net.TCPAddr)) {
	s := &server{setting: setting, log: log, handler: handler, listening: listening}
	s.leaving, s.leave = context.WithCancel(context.Background())
	s.http = http.Server{
		BaseContext: func(net.Listener) context.Context {
			return context.WithValue(context.Background(), leavingKey{}, s.leaving)
		},
		Addr:              addr,
		Handler:           s,
		ReadHeaderTimeout: headerTimeout,
		IdleTimeout:       idleTimeout,
		ConnState:         s.countConnections,
		ErrorLog:          slog.NewLogLogger(log.Handler(), slog.LevelWarn),
	}
	lifecycle.Append(fx.StartStopHook(s.start, s.stop))
}

func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if s.leaving.Err() != nil {
		w.Header().Set("Connection", "close")
	}
	s.handler.ServeHTTP(w, r)
}

func (s *server) countConnections(_ net.Conn, state http.ConnState) {
	switch state {
	case http.StateNew:
		s.connections.Add(1)
	case http.StateClosed, http.StateHijacked:
		s.connections.Add(-1)
	}
}

func (s *server) start(ctx context.Context) (err error) {
	if s.listener, err = new(net.ListenConfig).Listen(ctx, "tcp", s.http.Addr); err != nil {
		return fmt.Errorf("%s: %w", s.setting, err)
	}
	if bound, ok := s.listener.Addr().(*net.TCPAddr); ok {
		s.listening(bound)
	}
	go func() {
		if err := s.http.Serve(s.listener); s.leaving.Err() == nil {
			s.log.Error("the listener failed", "setting", s.setting, "error", err)
		}
	}()
	return nil
}

// stop first lets clients leave by themselves. Shutdown alone closes idle
// connections just as a proxy reuses them, which fails requests in a rolling restart.
func (s *server) stop(ctx context.Context) error {
	s.leave()
	if err := s.listener.Close(); err != nil {
		return err
	}
	for until := time.Now().Add(leaveTimeout); s.connections.Load() > 0 && time.Now().Before(until); {
		time.Sleep(leaveTimeout / 100)
	}
	ctx, cancel := context.WithTimeout(ctx, drainTimeout)
	defer cancel()
	if errors.Is(s.http.Shutdown(ctx), context.DeadlineExceeded) {
		s.log.WarnContext(ctx, "closing requests that did not end in time")
		return s.http.Close()
	}
	return nil
}

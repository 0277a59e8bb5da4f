package mcpclient

import (
	"context"
	"errors"
	"net/http"
	"os"
	"os/exec"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"golang.org/x/sync/singleflight"

	"github.com/threadkeep/threadkeep/internal/version"
	"github.com/threadkeep/threadkeep/services/orchestrator/domain"
)

const (
	// connectTimeout is the most that a silent server delays a turn.
	connectTimeout = 10 * time.Second
	// listFor is how long a list of tools is trusted.
	listFor = time.Minute
)

// server is one outside server, and the session that all turns share.
type server struct {
	name   string
	config Config

	opening singleflight.Group
	mu      sync.Mutex
	current connection
}

type connection struct {
	session  *mcp.ClientSession
	tools    []domain.Tool
	listedAt time.Time
}

func (s *server) tools(ctx context.Context) ([]domain.Tool, error) {
	open, err := s.connection(ctx)
	return open.tools, err
}

func (s *server) connection(ctx context.Context) (connection, error) {
	if open := s.snapshot(); time.Since(open.listedAt) < listFor {
		return open, nil
	}
	// Other turns may be waiting for the same attempt, so this one's end must not stop it.
	attempt := s.opening.DoChan("", func() (any, error) { return s.refresh(context.WithoutCancel(ctx)) })
	select {
	case result := <-attempt:
		open, _ := result.Val.(connection)
		return open, result.Err
	case <-ctx.Done():
		return connection{}, ctx.Err()
	}
}

func (s *server) snapshot() connection {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.current
}

// refresh lists the tools again, in a new session if the old one has died.
func (s *server) refresh(ctx context.Context) (connection, error) {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	if old := s.snapshot().session; old != nil {
		if open, err := s.list(ctx, old); err == nil {
			return open, nil
		}
	}
	client := mcp.NewClient(&mcp.Implementation{Name: "threadkeep", Version: version.String()}, nil)
	session, err := client.Connect(ctx, s.transport(), nil)
	if err != nil {
		return connection{}, err
	}
	return s.list(ctx, session)
}

func (s *server) list(ctx context.Context, session *mcp.ClientSession) (connection, error) {
	open := connection{session: session, listedAt: time.Now()}
	for offered, err := range session.Tools(ctx, nil) {
		if err != nil {
			s.forget(session)
			return connection{}, err
		}
		open.tools = append(open.tools, s.toTool(offered))
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.current = open
	return open, nil
}

func (s *server) call(ctx context.Context, params *mcp.CallToolParams) (result *mcp.CallToolResult, err error) {
	ctx, cancel := context.WithTimeout(ctx, s.config.callTimeout())
	defer cancel()
	for range 2 {
		var open connection
		if open, err = s.connection(ctx); err != nil {
			return nil, err
		}
		result, err = open.session.CallTool(ctx, params)
		if !errors.Is(err, mcp.ErrSessionMissing) && !errors.Is(err, mcp.ErrConnectionClosed) {
			break
		}
		s.forget(open.session)
		// Only a refusal of the session shows that the tool did not run.
		if !errors.Is(err, mcp.ErrSessionMissing) {
			break
		}
	}
	return result, err
}

// forget closes a session in the background, since closing waits for the server.
func (s *server) forget(session *mcp.ClientSession) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.current.session == session {
		s.current = connection{}
	}
	go func() { _ = session.Close() }()
}

func (s *server) close() {
	if session := s.snapshot().session; session != nil {
		_ = session.Close()
	}
}

func (s *server) transport() mcp.Transport {
	if s.config.URL != "" {
		return &mcp.StreamableClientTransport{Endpoint: s.config.URL, DisableStandaloneSSE: true, HTTPClient: &http.Client{
			Transport: withHeaders(s.config.Headers),
			// A redirect would take the headers' secrets to another host.
			CheckRedirect: func(next *http.Request, earlier []*http.Request) error {
				if next.URL.Host != earlier[0].URL.Host || len(earlier) > 1 {
					return http.ErrUseLastResponse
				}
				return nil
			},
		}}
	}
	command := exec.CommandContext(context.Background(), s.config.Command, s.config.Args...)
	// Not our whole environment, which holds the provider keys.
	command.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + os.Getenv("HOME")}
	for name, value := range s.config.Env {
		command.Env = append(command.Env, name+"="+value)
	}
	return &mcp.CommandTransport{Command: command}
}

type withHeaders map[string]string

func (h withHeaders) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	for name, value := range h {
		request.Header.Set(name, value)
	}
	return http.DefaultTransport.RoundTrip(request)
}

// Package langfusetest is a stand-in for Langfuse 4 at the wire: OTLP ingest,
// the observations list, scores, and deletion. Like the real one, it fails a whole
// batch for one bad id, pages its list, and deletes only some time after it is asked.
package langfusetest

import (
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// The project and its keys.
const (
	ProjectID = "project-1"
	PublicKey = "pk-lf-test"
	SecretKey = "sk-lf-test"
)

// Span is one observation, as it arrived.
type Span struct {
	TraceID, SpanID, ParentSpanID string
	Name                          string
	Start, End                    time.Time
	// Failed is whether the span's status is an error.
	Failed bool
	// Attributes holds every value as text; the items of an array are joined by commas.
	Attributes map[string]string
}

// Observation returns the attribute langfuse.observation.<name>.
func (s Span) Observation(name string) string { return s.Attributes["langfuse.observation."+name] }

// Mode is how the server behaves.
type Mode int32

// The modes.
const (
	Healthy Mode = iota
	// Failing answers every request with 503.
	Failing
	// Hanging answers no request until the mode changes.
	Hanging
	// Backlogged accepts deletions, and carries none out until the mode changes.
	Backlogged
)

// Server is a running stand-in.
type Server struct {
	URL string

	mode   atomic.Int32
	closed chan struct{}

	mu    sync.Mutex
	spans []Span
	// doomed holds traces whose deletion has been accepted and has not happened yet.
	doomed       []string
	deletions    int
	scores       []Score
	doomedScores []string
}

// New starts a server that ends with the test.
func New(t interface{ Cleanup(func()) }) *Server {
	s := &Server{closed: make(chan struct{})}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /api/public/otel/v1/traces", s.ingest)
	mux.HandleFunc("GET /api/public/v2/observations", s.list)
	mux.HandleFunc("DELETE /api/public/traces", s.delete)
	mux.HandleFunc("POST /api/public/scores", s.putScore)
	mux.HandleFunc("DELETE /api/public/scores/{id}", s.deleteScore)
	mux.HandleFunc("GET /api/public/projects", listProjects)
	server := httptest.NewServer(s.admit(mux))
	t.Cleanup(func() {
		close(s.closed)
		server.Close()
	})
	s.URL = server.URL
	return s
}

// Env returns the settings that point Threadkeep at the server.
func (s *Server) Env() map[string]string {
	return map[string]string{"LANGFUSE_BASE_URL": s.URL, "LANGFUSE_PUBLIC_KEY": PublicKey, "LANGFUSE_SECRET_KEY": SecretKey}
}

// SetMode changes how requests are answered from now on.
func (s *Server) SetMode(mode Mode) { s.mode.Store(int32(mode)) }

// Add stores spans as if they had been sent.
func (s *Server) Add(spans ...Span) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.spans = append(s.spans, spans...)
}

// Spans returns everything that is stored, in order of arrival.
func (s *Server) Spans() []Span {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.spans)
}

// Deletions counts the requests to delete, each of which is a job in the real queue.
func (s *Server) Deletions() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.deletions
}

// Trace returns one trace's spans, in order of their start.
func (s *Server) Trace(id string) []Span {
	spans := slices.DeleteFunc(s.Spans(), func(span Span) bool { return span.TraceID != id })
	slices.SortStableFunc(spans, func(a, b Span) int { return a.Start.Compare(b.Start) })
	return spans
}

func (s *Server) admit(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for Mode(s.mode.Load()) == Hanging {
			select {
			case <-s.closed:
				return
			case <-time.After(20 * time.Millisecond):
			}
		}
		if public, secret, _ := r.BasicAuth(); public != PublicKey || secret != SecretKey {
			http.Error(w, "invalid credentials", http.StatusUnauthorized)
		} else if Mode(s.mode.Load()) == Failing {
			http.Error(w, "unavailable", http.StatusServiceUnavailable)
		} else {
			next.ServeHTTP(w, r)
		}
	})
}

// Package honchotest is a stand-in for a Honcho server, written from its
// documented behaviour. It has Honcho's gaps on purpose: a repeated request is
// stored twice, hits have no scores, ids are restricted, no message can be
// deleted alone, and both embedding and deleting happen some time after the reply.
package honchotest

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/threadkeep/threadkeep/services/memory/data/embedding"
)

const (
	maxBatch   = 100
	maxContent = 25_000
	// embedDelay is the least time for which a new message is found only by its words.
	embedDelay = 20 * time.Millisecond
)

var validID = regexp.MustCompile(`^[a-zA-Z0-9_-]{1,512}$`)

// Server is a stand-in on a loopback port.
type Server struct {
	URL, Token string

	embedder embedding.Embedder
	// life ends with the test, and so does the embedding that is under way.
	life      context.Context
	embedding sync.WaitGroup

	mu         sync.Mutex
	workspaces map[string]*workspace
	// lostReplies counts the coming writes that are stored and then answered with an error.
	lostReplies    int
	refuseDeletion bool
}

type workspace struct {
	metadata map[string]any
	// sessions maps an id to whether it is active, and not waiting to be purged.
	sessions map[string]bool
	messages []*message
	deleted  bool
}

type message struct {
	ID        string         `json:"id"`
	Content   string         `json:"content"`
	Peer      string         `json:"peer_id"`
	Session   string         `json:"session_id"`
	Metadata  map[string]any `json:"metadata"`
	CreatedAt time.Time      `json:"created_at"`

	vector []float32
}

// New starts a server that ranks with the embedder, and stops it when the test ends.
func New(t testing.TB, embedder embedding.Embedder) *Server {
	s := &Server{Token: rand.Text(), embedder: embedder, life: t.Context(), workspaces: map[string]*workspace{}}
	const session = "/v3/workspaces/{workspace}/sessions/{session}"
	routes := http.NewServeMux()
	for pattern, handle := range map[string]handler{
		"POST /v3/workspaces":                           s.createWorkspace,
		"POST /v3/workspaces/list":                      s.listWorkspaces,
		"DELETE /v3/workspaces/{workspace}":             s.deleteWorkspace,
		"POST /v3/workspaces/{workspace}/search":        s.search,
		"POST /v3/workspaces/{workspace}/sessions/list": s.listSessions,
		"DELETE " + session:                             s.deleteSession,
		"POST " + session + "/messages":                 s.addMessages,
		"POST " + session + "/messages/list":            s.listMessages,
	} {
		routes.Handle(pattern, s.serve(handle))
	}
	server := httptest.NewServer(routes)
	t.Cleanup(func() {
		server.Close()
		s.embedding.Wait()
	})
	s.URL = server.URL
	return s
}

// LoseReplies makes the next writes of messages succeed but answer 504.
func (s *Server) LoseReplies(writes int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lostReplies = writes
}

// RefuseDeletion makes deleting a session fail, or work again.
func (s *Server) RefuseDeletion(refuse bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.refuseDeletion = refuse
}

// Purge does what Honcho's worker does sooner or later, and returns the text of every message that remains.
func (s *Server) Purge() (texts []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for id, w := range s.workspaces {
		w.messages = slices.DeleteFunc(w.messages, func(m *message) bool { return !w.sessions[m.Session] })
		for _, m := range w.messages {
			texts = append(texts, m.Content)
		}
		if w.deleted {
			delete(s.workspaces, id)
		}
	}
	return texts
}

// request is every field that any route takes.
type request struct {
	*http.Request `json:"-"`

	ID            string         `json:"id"`
	Metadata      map[string]any `json:"metadata"`
	Configuration map[string]any `json:"configuration"`
	Messages      []*message     `json:"messages"`
	Query         string         `json:"query"`
	Filters       map[string]any `json:"filters"`
	Limit         int            `json:"limit"`

	workspace *workspace
	session   string
	vector    []float32
}

type handler func(request) (status int, reply any)

func refusal(status int, detail string) (int, any) {
	return status, map[string]string{"detail": detail}
}

func (s *Server) serve(handle handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		status, reply := s.admit(r, handle)
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(status)
		_ = json.NewEncoder(w).Encode(reply)
	})
}

func (s *Server) admit(r *http.Request, handle handler) (int, any) {
	if r.Header.Get("Authorization") != "Bearer "+s.Token {
		return refusal(http.StatusUnauthorized, "Invalid token")
	}
	in := request{Request: r, Limit: 10, session: r.PathValue("session")}
	body := json.NewDecoder(r.Body)
	body.DisallowUnknownFields()
	if r.Method == http.MethodPost && body.Decode(&in) != nil || in.session != "" && !validID.MatchString(in.session) {
		return refusal(http.StatusUnprocessableEntity, "Invalid request")
	}
	if in.Query != "" {
		var err error
		if in.vector, err = s.embedder.EmbedQuery(r.Context(), in.Query); err != nil {
			return refusal(http.StatusInternalServerError, "Internal error")
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if id := r.PathValue("workspace"); id != "" {
		if in.workspace = s.workspaces[id]; in.workspace == nil {
			return refusal(http.StatusNotFound, "Workspace not found")
		}
	}
	return handle(in)
}

// embed gives stored messages their vectors, in order.
func (s *Server) embed(messages []*message) {
	time.Sleep(embedDelay)
	for _, m := range messages {
		vectors, err := s.embedder.EmbedDocuments(s.life, []string{m.Content})
		if err != nil {
			return
		}
		s.mu.Lock()
		m.vector = vectors[0]
		s.mu.Unlock()
	}
}

func (s *Server) createWorkspace(in request) (int, any) {
	switch {
	case !validID.MatchString(in.ID):
		return refusal(http.StatusUnprocessableEntity, "Invalid id")
	case s.workspaces[in.ID] != nil:
		return http.StatusOK, named{in.ID}
	}
	s.workspaces[in.ID] = &workspace{metadata: in.Metadata, sessions: map[string]bool{}}
	return http.StatusCreated, named{in.ID}
}

type named struct {
	ID string `json:"id"`
}

func (s *Server) listWorkspaces(in request) (int, any) {
	var found []named
	for id, w := range s.workspaces {
		matched, err := matches(in.Filters, map[string]any{"metadata": w.metadata})
		if err != nil {
			return refusal(http.StatusUnprocessableEntity, err.Error())
		}
		if matched {
			found = append(found, named{id})
		}
	}
	return page(in, sorted(found))
}

func (s *Server) listSessions(in request) (int, any) {
	var found []named
	for id, active := range in.workspace.sessions {
		if active {
			found = append(found, named{id})
		}
	}
	return page(in, sorted(found))
}

func sorted(all []named) []named {
	slices.SortFunc(all, func(a, b named) int { return strings.Compare(a.ID, b.ID) })
	return all
}

func (s *Server) deleteWorkspace(in request) (int, any) {
	for _, active := range in.workspace.sessions {
		if active {
			return refusal(http.StatusConflict, "Workspace has active sessions")
		}
	}
	in.workspace.deleted = true
	return http.StatusAccepted, nil
}

func (s *Server) deleteSession(in request) (int, any) {
	switch {
	case s.refuseDeletion:
		return refusal(http.StatusInternalServerError, "Internal error")
	case !in.workspace.sessions[in.session]:
		return refusal(http.StatusNotFound, "Session not found")
	}
	in.workspace.sessions[in.session] = false
	return http.StatusAccepted, nil
}

func (s *Server) addMessages(in request) (int, any) {
	if active, known := in.workspace.sessions[in.session]; known && !active {
		return refusal(http.StatusNotFound, "Session not found")
	}
	for _, m := range in.Messages {
		if !validID.MatchString(m.Peer) || utf8.RuneCountInString(m.Content) > maxContent {
			return refusal(http.StatusUnprocessableEntity, "Invalid message: "+m.Content)
		}
	}
	if len(in.Messages) == 0 || len(in.Messages) > maxBatch {
		return refusal(http.StatusUnprocessableEntity, "Send 1 to 100 messages")
	}
	in.workspace.sessions[in.session] = true
	for _, m := range in.Messages {
		m.ID, m.Session = rand.Text()[:21], in.session
	}
	s.embedding.Go(func() { s.embed(in.Messages) })
	in.workspace.messages = append(in.workspace.messages, in.Messages...)
	if s.lostReplies > 0 {
		s.lostReplies--
		return refusal(http.StatusGatewayTimeout, "Gateway timeout")
	}
	return http.StatusCreated, in.Messages
}

func (s *Server) listMessages(in request) (int, any) {
	return page(in, slices.DeleteFunc(slices.Clone(in.workspace.messages), func(m *message) bool { return m.Session != in.session }))
}

func page[T any](in request, all []T) (int, any) {
	number, _ := strconv.Atoi(in.URL.Query().Get("page"))
	size, _ := strconv.Atoi(in.URL.Query().Get("size"))
	if number < 1 || size < 1 || size > maxBatch {
		return refusal(http.StatusUnprocessableEntity, "Invalid page")
	}
	items := all[min((number-1)*size, len(all)):min(number*size, len(all))]
	return http.StatusOK, map[string]any{"items": items, "total": len(all), "page": number, "size": size, "pages": (len(all) + size - 1) / size}
}

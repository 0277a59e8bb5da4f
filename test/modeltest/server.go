// Package modeltest is a scripted language model for tests and benchmarks.
//
// One Server speaks the streaming forms of Anthropic's Messages API and of
// OpenAI's Chat Completions and Responses APIs, so the real SDKs are exercised.
// It rejects what those APIs reject, and a rejection fails the test.
package modeltest

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
)

const (
	// APIKey is the only key that a Server accepts.
	APIKey = "scripted-key"
	// Model is the model that Env names. A Server answers for any name.
	Model = "scripted"

	// InputTokens is the usage that every reply reports, CachedTokens included.
	InputTokens = 100
	// CachedTokens is the part of InputTokens reported as read from the cache.
	CachedTokens = 40
	// OutputTokens is the usage that every reply reports.
	OutputTokens = 10
)

// anyTool is [Request.MustCall] for a request that forces some call.
const anyTool = "any"

// TB is the part of testing.TB that a Server needs.
type TB interface {
	Cleanup(func())
	Errorf(format string, args ...any)
}

// Server is a scripted model on a loopback port.
type Server struct {
	// URL is the value for ANTHROPIC_BASE_URL; OPENAI_BASE_URL is URL + "/v1".
	URL string

	t       TB
	respond Responder
	closing chan struct{}
	open    atomic.Int64
	callIDs atomic.Int64

	mu       sync.Mutex
	requests []Request
	// thoughts maps a tool call to the signature of the thinking that led to it.
	thoughts map[string]string
}

// dialect is one wire protocol.
type dialect interface {
	authorized(h http.Header) bool
	// parse validates a request as the real API does.
	parse(h http.Header, body []byte) (parsed, error)
	errorBody(reply Reply) object
	stream(out *stream, request parsed, reply Reply)
}

// parsed is a request with the details that only the server needs.
type parsed struct {
	Request
	wantsUsage bool
	// wantsSummary is set if the Responses API is asked for a summary of the reasoning.
	wantsSummary bool
	// wantsUpdates is set if Anthropic is asked to show progress updates.
	wantsUpdates bool
	// signature identifies the prompt's prefix, to which thinking is bound.
	signature string
	// replayed maps a tool call to the signature of the thinking sent back with it.
	replayed map[string]string
	// prefixes maps a tool call to the signature of all that comes before its message.
	prefixes map[string]string
}

// New starts a Server that stops when the test ends.
func New(t TB, respond Responder) *Server {
	s := &Server{t: t, respond: respond, closing: make(chan struct{}), thoughts: map[string]string{}}
	mux := http.NewServeMux()
	mux.Handle("POST /v1/chat/completions", s.handler(chatDialect{}))
	mux.Handle("POST /v1/responses", s.handler(responsesDialect{}))
	mux.Handle("POST /v1/messages", s.handler(anthropicDialect{}))
	mux.HandleFunc("GET /v1/models", listModels)
	server := httptest.NewServer(mux)
	s.URL = server.URL
	t.Cleanup(func() {
		close(s.closing)
		server.Close()
	})
	return s
}

// Env returns the settings that make this server the default model, as the
// given provider: "openai" or "anthropic".
func (s *Server) Env(provider string) map[string]string {
	return map[string]string{
		"DEFAULT_MODEL_PROVIDER": provider,
		"DEFAULT_MODEL":          Model,
		"OPENAI_BASE_URL":        s.URL + "/v1",
		"OPENAI_API_KEY":         APIKey,
		"ANTHROPIC_BASE_URL":     s.URL,
		"ANTHROPIC_API_KEY":      APIKey,
	}
}

// Requests returns the accepted requests so far, oldest first.
func (s *Server) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

// Open returns how many replies are being streamed now.
func (s *Server) Open() int { return int(s.open.Load()) }

func (s *Server) handler(d dialect) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return // The client left.
		}
		if !d.authorized(r.Header) {
			writeError(w, d, Fail(http.StatusUnauthorized))
			return
		}
		request, err := s.accept(d, r.Header, body)
		if err != nil {
			s.t.Errorf("modeltest: %s rejected a request: %v", r.URL.Path, err)
			writeError(w, d, Reply{Status: http.StatusBadRequest, ErrorMessage: err.Error()})
			return
		}
		reply := s.respond(request.Request)
		if reply.Status != 0 {
			writeError(w, d, reply)
			return
		}
		reply.Calls = s.issue(request, reply)

		s.open.Add(1)
		defer s.open.Add(-1)
		w.Header().Set("Content-Type", "text/event-stream")
		d.stream(&stream{w: w, left: r.Context().Done(), closing: s.closing}, request, reply)
	}
}

func (s *Server) accept(d dialect, h http.Header, body []byte) (parsed, error) {
	request, err := d.parse(h, body)
	if err != nil {
		return parsed{}, err
	}
	if err := validate(request.Request); err != nil {
		return parsed{}, err
	}
	request.Body = body

	s.mu.Lock()
	defer s.mu.Unlock()
	for _, m := range request.Messages {
		for _, call := range m.Calls {
			thought, replayed := s.thoughts[request.Model+call.ID], request.replayed[call.ID]
			// Anthropic's thinking may be left out only if what it was bound to has changed.
			stale := request.API == Anthropic && replayed == "" && thought != request.prefixes[call.ID]
			if thought != replayed && !stale {
				return parsed{}, fmt.Errorf("the thinking before call %s is missing, altered or bound to another prefix", call.ID)
			}
		}
	}
	s.requests = append(s.requests, request.Request)
	return request, nil
}

// issue gives the reply's calls their ids and remembers the thinking behind them.
func (s *Server) issue(request parsed, reply Reply) []ToolCall {
	s.mu.Lock()
	defer s.mu.Unlock()
	calls := slices.Clone(reply.Calls)
	for i := range calls {
		if calls[i].ID == "" {
			calls[i].ID = fmt.Sprintf("call_%d", s.callIDs.Add(1))
		}
		switch {
		case request.API == Chat:
			s.thoughts[request.Model+calls[i].ID] = reply.Thinking
		case reply.Thinking != "" || hidesText(request, reply):
			s.thoughts[request.Model+calls[i].ID] = request.signature
		}
	}
	return calls
}

// validate applies the rules that all three APIs share.
func validate(r Request) error {
	switch {
	case r.Model == "":
		return errors.New("model is required")
	case len(r.Messages) == 0:
		return errors.New("at least one message is required")
	case (r.ToolsClosed || r.MustCall != "") && len(r.Tools) == 0:
		return errors.New("tool_choice needs tools")
	case r.MustCall != "" && r.MustCall != anyTool && !slices.Contains(r.Tools, r.MustCall):
		return errors.New("tool_choice names no tool of the request")
	}
	for i, name := range r.Tools {
		if !toolName.MatchString(name) || slices.Contains(r.Tools[:i], name) {
			return fmt.Errorf("tool name %q is malformed or repeated", name)
		}
	}
	var unanswered []string
	for _, m := range r.Messages {
		if m.Role == "tool" {
			i := slices.Index(unanswered, m.CallID)
			if i < 0 {
				return fmt.Errorf("tool result %q answers no call of the message before it", m.CallID)
			}
			unanswered = slices.Delete(unanswered, i, i+1)
			continue
		}
		if len(unanswered) > 0 {
			break
		}
		for _, call := range m.Calls {
			if call.ID == "" || slices.Contains(unanswered, call.ID) || !toolName.MatchString(call.Name) {
				return fmt.Errorf("tool call %q has a bad id or name", call.ID)
			}
			unanswered = append(unanswered, call.ID)
		}
	}
	if len(unanswered) > 0 {
		return fmt.Errorf("tool calls %v have no results right after them", unanswered)
	}
	return nil
}

// checkSchema refuses the tool schemas that Anthropic and OpenAI refuse.
func checkSchema(tool string, schema object) error {
	for _, keyword := range []string{"oneOf", "anyOf", "allOf", "enum", "not"} {
		if schema[keyword] != nil {
			return fmt.Errorf("tool %q: %s is not supported at the top level of a schema", tool, keyword)
		}
	}
	if schema != nil && schema["type"] != "object" {
		return fmt.Errorf("tool %q needs a schema of type object", tool)
	}
	return nil
}

func listModels(w http.ResponseWriter, r *http.Request) {
	if !(chatDialect{}).authorized(r.Header) && !(anthropicDialect{}).authorized(r.Header) {
		writeError(w, chatDialect{}, Fail(http.StatusUnauthorized))
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_, _ = io.WriteString(w, encode(object{"object": "list", "data": []object{{"id": Model}}, "has_more": false}))
}

func writeError(w http.ResponseWriter, d dialect, reply Reply) {
	if reply.RetryAfter != "" {
		w.Header().Set("Retry-After", reply.RetryAfter)
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(reply.Status)
	_, _ = io.WriteString(w, encode(d.errorBody(reply)))
}

// decodeStrict refuses unknown fields, as the real APIs do.
func decodeStrict(body []byte, into any) error {
	decoder := json.NewDecoder(strings.NewReader(string(body)))
	decoder.DisallowUnknownFields()
	return decoder.Decode(into)
}

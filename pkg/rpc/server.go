// Package rpc carries calls between roles that run apart: JSON over HTTP under
// /internal/, with a deadline, the request id, and errors that keep their codes.
//
// The fields of a call's types are its wire format. Replicas of two releases
// talk to each other during an upgrade, so add fields and never rename them.
package rpc

import (
	"context"
	"crypto/subtle"
	"encoding/json"
	"net/http"
	"slices"
	"time"

	"github.com/threadkeep/threadkeep/pkg/apperr"
	"github.com/threadkeep/threadkeep/pkg/httpapi"
)

const (
	prefix        = "/internal/"
	timeoutHeader = "Threadkeep-Timeout"
	jsonType      = "application/json"
	// maxCallBytes leaves room for the largest public request, escaped anew.
	maxCallBytes = 8 * httpapi.MaxBodyBytes
)

var (
	errRefused = apperr.New(apperr.Unauthorized, "INTERNAL_TOKEN_REFUSED", "This route needs INTERNAL_TOKEN.")
	errNoCall  = apperr.New(apperr.NotFound, "INTERNAL_CALL_UNKNOWN", "This role has no such internal call.")
	errGarbled = apperr.New(apperr.Malformed, "INTERNAL_CALL_MALFORMED", "The internal call could not be read.")
)

// None is the input or output of a call that has none.
type None = struct{}

type envelope[Caller, In any] struct {
	Caller Caller `json:"caller"`
	Input  In     `json:"input"`
}

type procedure struct {
	tokens []string
	run    func(ctx context.Context, body *json.Decoder) (any, error)
}

// Server holds a role's internal calls. Register them before it serves.
type Server struct {
	procedures  map[string]procedure
	tokens      []string
	workerToken string
}

// NewServer returns a server whose calls need internalToken. An empty token admits nobody.
func NewServer(internalToken, workerToken string) *Server {
	return &Server{procedures: map[string]procedure{}, tokens: []string{internalToken}, workerToken: workerToken}
}

// ForWorker returns a view of the server whose calls also admit WORKER_TOKEN.
func (s *Server) ForWorker() *Server {
	return &Server{procedures: s.procedures, tokens: append(slices.Clone(s.tokens), s.workerToken)}
}

// Handle serves a method that acts for a caller. [Call] is its other end.
func Handle[Caller, In, Out any](s *Server, name string, method func(context.Context, Caller, In) (Out, error)) {
	s.procedures[prefix+name] = procedure{tokens: s.tokens, run: func(ctx context.Context, body *json.Decoder) (any, error) {
		var call envelope[Caller, In]
		if err := body.Decode(&call); err != nil {
			return nil, errGarbled.Wrap(err)
		}
		return method(ctx, call.Caller, call.Input)
	}}
}

// HandleCommand serves a method that returns only an error. [Command] is its other end.
func HandleCommand[Caller, In any](s *Server, name string, method func(context.Context, Caller, In) error) {
	Handle(s, name, func(ctx context.Context, caller Caller, in In) (None, error) { return None{}, method(ctx, caller, in) })
}

// HandleSystem serves a method that acts for no caller. [CallSystem] is its other end.
func HandleSystem[In, Out any](s *Server, name string, method func(context.Context, In) (Out, error)) {
	Handle(s, name, func(ctx context.Context, _ None, in In) (Out, error) { return method(ctx, in) })
}

// HandleSystemCommand is [HandleSystem] for a method that returns only an error.
func HandleSystemCommand[In any](s *Server, name string, method func(context.Context, In) error) {
	HandleCommand(s, name, func(ctx context.Context, _ None, in In) error { return method(ctx, in) })
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	out, err := s.run(w, r)
	if err != nil {
		safe := httpapi.Report(r.Context(), err)
		httpapi.WriteJSON(w, int(safe.Kind), jsonType, safe)
		return
	}
	httpapi.WriteJSON(w, http.StatusOK, jsonType, out)
}

func (s *Server) run(w http.ResponseWriter, r *http.Request) (any, error) {
	procedure, known := s.procedures[r.URL.Path]
	if !known || r.Method != http.MethodPost {
		return nil, errNoCall
	}
	presented := []byte(httpapi.Bearer(r))
	if !slices.ContainsFunc(procedure.tokens, func(token string) bool {
		return token != "" && subtle.ConstantTimeCompare(presented, []byte(token)) == 1
	}) {
		return nil, errRefused
	}
	timeout, err := time.ParseDuration(r.Header.Get(timeoutHeader))
	if err != nil {
		timeout = DefaultTimeout
	}
	ctx, cancel := context.WithTimeout(r.Context(), timeout)
	defer cancel()
	return procedure.run(ctx, json.NewDecoder(http.MaxBytesReader(w, r.Body, maxCallBytes)))
}

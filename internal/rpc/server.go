// Package rpc carries calls between roles that run apart: JSON over HTTP under
// /internal/, with a deadline, the request id, and errors that keep their codes.
//
// The fields of a call's types are its wire format. A role refuses calls from
// another build, which might send fields that it would silently drop.
package rpc

import (
	"context"
	"crypto/subtle"
	"encoding/json"
	"net/http"
	"reflect"
	"slices"
	"time"

	"github.com/threadkeep/threadkeep/internal/apperr"
	"github.com/threadkeep/threadkeep/internal/httpapi"
	"github.com/threadkeep/threadkeep/internal/version"
)

const (
	prefix        = "/internal/"
	timeoutHeader = "Threadkeep-Timeout"
	versionHeader = "Threadkeep-Version"
	jsonType      = "application/json"
	// maxCallBytes leaves room for the largest public request, escaped anew.
	maxCallBytes = 8 * httpapi.MaxBodyBytes
)

var (
	errRefused = apperr.New(apperr.Unauthorized, "INTERNAL_TOKEN_REFUSED", "This route needs INTERNAL_TOKEN.")
	errNoCall  = apperr.New(apperr.NotFound, "INTERNAL_CALL_UNKNOWN", "This role has no such internal call.")
	errGarbled = apperr.New(apperr.Malformed, "INTERNAL_CALL_MALFORMED", "The internal call could not be read.")

	errOtherVersion = apperr.ErrUnavailable.Saying("The server's roles run different versions of Threadkeep. They must all run the same one.")
)

// ownVersion is read once, since every call needs it.
var ownVersion = version.String()

// None is the input or output of a call that has none.
type None = struct{}

type envelope[Caller, In any] struct {
	Caller Caller `json:"caller"`
	Input  In     `json:"input"`
}

// Signature is the types of a call's two bodies.
type Signature struct{ Request, Reply reflect.Type }

type procedure struct {
	signature Signature
	tokens    []string
	run       func(ctx context.Context, body *json.Decoder) (any, error)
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

// Signatures lists the calls by path, so that their JSON can be pinned.
func (s *Server) Signatures() map[string]Signature {
	signatures := map[string]Signature{}
	for path, procedure := range s.procedures {
		signatures[path] = procedure.signature
	}
	return signatures
}

func handle[Caller, In, Out any](s *Server, name string, method func(context.Context, Caller, In) (Out, error)) {
	signature := Signature{Request: reflect.TypeFor[envelope[Caller, In]](), Reply: reflect.TypeFor[Out]()}
	s.procedures[prefix+name] = procedure{signature: signature, tokens: s.tokens, run: func(ctx context.Context, body *json.Decoder) (any, error) {
		var call envelope[Caller, In]
		if err := body.Decode(&call); err != nil {
			return nil, errGarbled.Wrap(err)
		}
		return method(ctx, call.Caller, call.Input)
	}}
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
	if r.Header.Get(versionHeader) != ownVersion {
		return nil, errOtherVersion
	}
	timeout, err := time.ParseDuration(r.Header.Get(timeoutHeader))
	if err != nil {
		timeout = DefaultTimeout
	}
	ctx, cancel := context.WithTimeout(r.Context(), timeout)
	defer cancel()
	return procedure.run(ctx, json.NewDecoder(http.MaxBytesReader(w, r.Body, maxCallBytes)))
}

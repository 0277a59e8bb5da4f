package httpapi

import (
	"cmp"
	"context"
	"maps"
	"math"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/labstack/echo/v4"

	"github.com/threadkeep/threadkeep/internal/apperr"
	"github.com/threadkeep/threadkeep/internal/logging"
)

const problemContentType = "application/problem+json"

// Problem is an error as RFC 9457 describes it, with a stable code.
type Problem struct { //nolint:errname // The name is its schema's in the OpenAPI document.
	Type      string         `json:"type" doc:"Always about:blank; use code to tell problems apart."`
	Title     string         `json:"title"`
	Status    int            `json:"status"`
	Detail    string         `json:"detail" doc:"What went wrong, for people."`
	Code      string         `json:"code" example:"CHAT_NOT_FOUND" doc:"What went wrong, for programs. It never changes."`
	Errors    []FieldProblem `json:"errors,omitempty" doc:"The fields at fault."`
	ChatID    string         `json:"chatId,omitempty" doc:"For a turn that failed, the chat that holds the user's message."`
	RequestID string         `json:"requestId,omitempty" doc:"Finds this request in the server's log."`
	OpenAI    *OpenAIError   `json:"error,omitempty" doc:"Only on the routes of OpenAI's protocol."`

	retryAfter time.Duration
}

// FieldProblem names one field of a request and what is wrong with it.
type FieldProblem struct {
	Field   string `json:"field" example:"messages[3].role"`
	Message string `json:"message"`
}

func (p *Problem) Error() string { return p.Detail }

// GetStatus implements huma.StatusError.
func (p *Problem) GetStatus() int { return p.Status }

// ContentType implements huma.ContentTypeFilter.
func (p *Problem) ContentType(string) string { return problemContentType }

// GetHeaders implements huma.HeadersError.
func (p *Problem) GetHeaders() http.Header {
	if p.OpenAI != nil && lastingCodes[p.Code] {
		return http.Header{"X-Should-Retry": {"false"}}
	}
	switch p.Status {
	case http.StatusUnauthorized:
		return http.Header{"Www-Authenticate": {"Bearer"}}
	case http.StatusTooManyRequests, http.StatusServiceUnavailable:
		seconds := max(1, int(math.Ceil(p.retryAfter.Seconds())))
		return http.Header{"Retry-After": {strconv.Itoa(seconds)}}
	default:
		return nil
	}
}

var _ huma.HeadersError = (*Problem)(nil)

// problemFor masks the error for the client and keeps it whole for the request's log line.
func problemFor(ctx context.Context, err error) *Problem {
	safe := Report(ctx, err)
	problem := &Problem{
		Type:       "about:blank",
		Title:      http.StatusText(int(safe.Kind)),
		Status:     int(safe.Kind),
		Detail:     safe.Message,
		Code:       safe.Code,
		ChatID:     safe.ChatID,
		RequestID:  logging.RequestID(ctx),
		retryAfter: safe.RetryAfter,
	}
	if safe.Field != "" {
		problem.Errors = []FieldProblem{{Field: safe.Field, Message: safe.Message}}
	}
	if ctx.Value(openAIKey{}) != nil {
		problem.forOpenAI(safe)
	}
	return problem
}

// Report puts the error in the request's log line and returns what the client
// may see of it. A streaming handler calls it once its status has been sent.
func Report(ctx context.Context, err error) *apperr.Error {
	if outcome, ok := ctx.Value(outcomeKey{}).(*outcome); ok {
		outcome.failure.Store(&err)
	}
	return apperr.From(err)
}

// WriteError sends the error as a problem from a plain handler.
func WriteError(w http.ResponseWriter, r *http.Request, err error) {
	problem := problemFor(r.Context(), err)
	maps.Copy(w.Header(), problem.GetHeaders())
	WriteJSON(w, problem.Status, problemContentType, problem)
}

// The routes that speak OpenAI's protocol.
const (
	CompletionsPath = "/v1/chat/completions"
	ModelsPath      = "/v1/models"
)

// OpenAIError is an error as OpenAI's libraries read it.
type OpenAIError struct {
	Message string  `json:"message"`
	Type    string  `json:"type"`
	Param   *string `json:"param"`
	Code    string  `json:"code"`
}

// openAICodes are the codes that frameworks look for. Any other is our own in lower case.
var openAICodes = map[string]string{
	"UNAUTHORIZED":     "invalid_api_key",
	"RATE_LIMITED":     "rate_limit_exceeded",
	"TOO_MANY_TURNS":   "rate_limit_exceeded",
	"QUOTA_EXCEEDED":   "insufficient_quota",
	"CONTEXT_OVERFLOW": "context_length_exceeded",
}

// lastingCodes have a status that OpenAI's libraries retry, though a retry would only fail again.
var lastingCodes = map[string]bool{
	"QUOTA_EXCEEDED": true, "MODEL_NOT_CONFIGURED": true, "MODEL_RUNAWAY": true, "TOOL_LOOP": true, "RESPONSE_FORMAT_UNMET": true, "TURN_DELETED": true,
}

// OpenAIErrorOf returns an error in OpenAI's shape.
func OpenAIErrorOf(err *apperr.Error) *OpenAIError {
	shaped := &OpenAIError{Message: err.Message, Type: "invalid_request_error", Code: cmp.Or(openAICodes[err.Code], strings.ToLower(err.Code))}
	switch {
	case err.Kind == apperr.Overloaded:
		shaped.Type = "rate_limit_error"
	case err.Kind >= apperr.Internal:
		shaped.Type = "server_error"
	}
	if err.Field != "" {
		shaped.Param = &err.Field
	}
	return shaped
}

type openAIKey struct{}

// markOpenAI goes by the path, so that it covers the refusals which come before any handler.
func markOpenAI(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		if r := c.Request(); r.URL.Path == CompletionsPath || strings.HasPrefix(r.URL.Path, ModelsPath) {
			c.SetRequest(r.WithContext(context.WithValue(r.Context(), openAIKey{}, true)))
		}
		return next(c)
	}
}

// forOpenAI makes a problem one that OpenAI's libraries can read too. They know bad input by the status 400.
func (p *Problem) forOpenAI(err *apperr.Error) {
	if p.OpenAI = OpenAIErrorOf(err); err.Kind == apperr.Invalid {
		p.Status, p.Title = http.StatusBadRequest, http.StatusText(http.StatusBadRequest)
	}
}

package client

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"time"
)

// Kinds of refusal, for errors.Is. [Error.Code] names the exact cause.
var (
	ErrUnauthorized = errors.New("threadkeep: the key is missing, unknown or revoked")
	ErrForbidden    = errors.New("threadkeep: the key may not do this")
	ErrNotFound     = errors.New("threadkeep: not found")
	ErrConflict     = errors.New("threadkeep: conflict")
	ErrTooLarge     = errors.New("threadkeep: the request is too large")
	ErrInvalid      = errors.New("threadkeep: invalid request")
	ErrRateLimited  = errors.New("threadkeep: too many requests")
	ErrUnavailable  = errors.New("threadkeep: unavailable")
)

var kindByStatus = map[int]error{
	http.StatusBadRequest:            ErrInvalid,
	http.StatusUnauthorized:          ErrUnauthorized,
	http.StatusForbidden:             ErrForbidden,
	http.StatusNotFound:              ErrNotFound,
	http.StatusConflict:              ErrConflict,
	http.StatusRequestEntityTooLarge: ErrTooLarge,
	http.StatusUnprocessableEntity:   ErrInvalid,
	http.StatusTooManyRequests:       ErrRateLimited,
	http.StatusBadGateway:            ErrUnavailable,
	http.StatusServiceUnavailable:    ErrUnavailable,
	http.StatusGatewayTimeout:        ErrUnavailable,
}

// An Error is the server's refusal: RFC 9457 problem details with a stable code.
type Error struct {
	// Status is the HTTP status. It is 0 for a turn that failed after its stream began.
	Status int `json:"status"`
	// Code, such as "CHAT_NOT_FOUND", is empty if a proxy answered instead of the server.
	Code   string       `json:"code"`
	Title  string       `json:"title"`
	Detail string       `json:"detail"`
	Fields []FieldError `json:"errors,omitempty"`
	// ChatID is set by a plain turn that failed, to the chat that holds the user's message.
	ChatID string `json:"chatId,omitempty"`
	// RetryAfter is how long the server asks the caller to wait, or 0.
	RetryAfter time.Duration `json:"-"`
	// RequestID finds the request in the server's log.
	RequestID string `json:"-"`
}

// A FieldError says what is wrong with one field, such as "messages[3].role".
type FieldError struct {
	Field   string `json:"field"`
	Message string `json:"message"`
}

func (e *Error) Error() string {
	return fmt.Sprintf("threadkeep: %s: %s", cmp.Or(e.Code, "HTTP "+strconv.Itoa(e.Status)), cmp.Or(e.Detail, e.Title))
}

// Is matches the kinds of refusal, such as [ErrNotFound].
func (e *Error) Is(target error) bool { return errors.Is(kindByStatus[e.Status], target) }

// ErrorCode returns the code of the [*Error] in err's chain, or "" if there is none.
func ErrorCode(err error) string {
	if refusal, ok := errors.AsType[*Error](err); ok {
		return refusal.Code
	}
	return ""
}

func errorFrom(response *http.Response) *Error {
	const maxProblem = 1 << 20
	var refusal Error
	if json.NewDecoder(io.LimitReader(response.Body, maxProblem)).Decode(&refusal) != nil {
		refusal = Error{}
	}
	refusal.Status = response.StatusCode
	refusal.Title = cmp.Or(refusal.Title, http.StatusText(response.StatusCode))
	refusal.RequestID = response.Header.Get("X-Request-Id")
	if seconds, err := strconv.Atoi(response.Header.Get("Retry-After")); err == nil {
		refusal.RetryAfter = time.Duration(seconds) * time.Second
	}
	return &refusal
}

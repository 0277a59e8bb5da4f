// Package apperr is the one error type that may reach a client: a stable code
// and a message that is safe to show. Every other error is masked.
package apperr

import (
	"errors"
	"fmt"
	"time"
)

// Kind says what sort of failure an error is. Its value is the HTTP status.
type Kind int

// The kinds of failure.
const (
	Malformed    Kind = 400
	Unauthorized Kind = 401
	Forbidden    Kind = 403
	NotFound     Kind = 404
	Conflict     Kind = 409
	TooLarge     Kind = 413
	Invalid      Kind = 422
	Overloaded   Kind = 429
	Internal     Kind = 500
	Upstream     Kind = 502
	Unavailable  Kind = 503
)

// CodeValidation is the code of every error made by [Field].
const CodeValidation = "VALIDATION_FAILED"

// The errors that [From] puts in place of those that clients may not see.
var (
	ErrInternal    = New(Internal, "INTERNAL", "Something went wrong on our side.")
	ErrUnavailable = New(Unavailable, "UNAVAILABLE", "A service that this request needs is unavailable. Try again shortly.")
)

// ErrBadCursor is the reply to a cursor that no page of this list gave out.
var ErrBadCursor = Field("cursor", "must be the nextCursor of an earlier page of this list")

// Error is a failure that a client may see.
type Error struct {
	Kind    Kind   `json:"kind"`
	Code    string `json:"code"`
	Message string `json:"message"`
	// Field is the path of the request field at fault, such as "messages[3].role".
	Field string `json:"field,omitempty"`
	// ChatID names the chat that a failed turn was in, which the turn may have opened itself.
	ChatID string `json:"chatId,omitempty"`
	// RetryAfter is a hint for the kinds Overloaded and Unavailable.
	RetryAfter time.Duration `json:"retryAfter,omitempty"`

	cause error
}

// New returns an error whose message is shown to clients as it is.
func New(kind Kind, code, message string) *Error {
	return &Error{Kind: kind, Code: code, Message: message}
}

// Field returns a validation error. The message continues the field's name:
// Field("limit", "must be at most %d", 200).
func Field(field, format string, args ...any) *Error {
	err := New(Invalid, CodeValidation, field+" "+fmt.Sprintf(format, args...))
	err.Field = field
	return err
}

// Wrap returns a copy of e that carries a cause for the logs.
func (e *Error) Wrap(cause error) *Error {
	wrapped := *e
	wrapped.cause = cause
	return &wrapped
}

// Saying returns a copy of e with a more exact message.
func (e *Error) Saying(format string, args ...any) *Error {
	reworded := *e
	reworded.Message = fmt.Sprintf(format, args...)
	return &reworded
}

// InChat returns a copy of e that names a chat.
func (e *Error) InChat(chatID string) *Error {
	placed := *e
	placed.ChatID = chatID
	return &placed
}

func (e *Error) Error() string {
	if e.cause == nil {
		return e.Message
	}
	return fmt.Sprintf("%s (%v)", e.Message, e.cause)
}

func (e *Error) Unwrap() error { return e.cause }

// Is compares codes, so errors.Is also holds for an error that crossed the network.
func (e *Error) Is(target error) bool {
	other, ok := target.(*Error)
	return ok && other.Code == e.Code
}

// From returns what a client may see of a non-nil error.
func From(err error) *Error {
	if known, ok := errors.AsType[*Error](err); ok {
		return known
	}
	if isOutage(err) {
		return ErrUnavailable.Wrap(err)
	}
	return ErrInternal.Wrap(err)
}

// IsKind reports whether err would reach a client as the given kind.
func IsKind(err error, kind Kind) bool {
	return err != nil && From(err).Kind == kind
}

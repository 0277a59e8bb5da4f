package domain

import (
	"errors"

	"github.com/threadkeep/threadkeep/internal/apperr"
)

// The errors of this slice.
var (
	ErrNoModel          = apperr.New(apperr.Unavailable, "MODEL_NOT_CONFIGURED", "No model is set up.")
	ErrModelUnavailable = apperr.New(apperr.Unavailable, "MODEL_UNAVAILABLE", "The model is unavailable.")
	ErrModelRunaway     = apperr.New(apperr.Upstream, "MODEL_RUNAWAY", "The model kept repeating itself and was stopped.")
	ErrToolLoop         = apperr.New(apperr.Upstream, "TOOL_LOOP", "The model kept calling tools and never answered.")
	ErrFormatUnmet      = apperr.New(apperr.Upstream, "RESPONSE_FORMAT_UNMET", "The model's answer did not satisfy responseFormat.")
	ErrTurnTimeout      = apperr.New(apperr.Upstream, "TURN_TIMEOUT", "The turn took too long and was stopped.")
	ErrContextOverflow  = apperr.New(apperr.Invalid, "CONTEXT_OVERFLOW", "The message does not fit in the model's context window.")
	ErrTurnDeleted      = apperr.New(apperr.Conflict, "TURN_DELETED", "The message with this externalId was deleted, so its turn cannot run again.")
	ErrNotPaused        = apperr.New(apperr.Conflict, "NOT_AWAITING_TOOLS", "No turn of this chat is waiting for these results.")
	ErrTooManyTurns     = apperr.New(apperr.Overloaded, "TOO_MANY_TURNS", "This key or its tenant has too many turns open.")
	ErrShuttingDown     = apperr.ErrUnavailable.Saying("This server is shutting down. Try again.")
	ErrToolNotFound     = apperr.New(apperr.NotFound, "TOOL_NOT_FOUND", "No such tool.")

	// ErrCancelled is the cause of a context whose turn a user has cancelled.
	ErrCancelled = errors.New("cancelled")
	// ErrUnusableAnswer is the failure of a job whose model answered, but not with what was asked for.
	ErrUnusableAnswer = apperr.New(apperr.Upstream, "UNUSABLE_ANSWER", "The model's answer could not be used.")
)

package domain

import (
	"errors"

	"github.com/threadkeep/threadkeep/internal/apperr"
)

// The errors that memory reports.
var (
	ErrNoGeneration    = apperr.New(apperr.Unavailable, "INDEX_UNAVAILABLE", "The memory index is being set up or replaced.")
	ErrMessageNotFound = apperr.New(apperr.NotFound, "MESSAGE_NOT_FOUND", "No such message in memory.")
)

// ErrRestored says that the index cannot be trusted, and must be built again.
var ErrRestored = errors.New("the index and the chat store are from different times, so one was restored from a backup")

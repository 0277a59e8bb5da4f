package domain

import "github.com/threadkeep/threadkeep/pkg/apperr"

// The errors that memory reports.
var (
	ErrNoGeneration    = apperr.New(apperr.Unavailable, "INDEX_UNAVAILABLE", "The memory index is being set up or replaced.")
	ErrMessageNotFound = apperr.New(apperr.NotFound, "MESSAGE_NOT_FOUND", "No such message in memory.")
)

package domain

import "github.com/threadkeep/threadkeep/internal/apperr"

// The errors of this slice. Other slices reword ErrForbidden with Saying.
var (
	ErrUnauthorized = apperr.New(apperr.Unauthorized, "UNAUTHORIZED", "The API key is unknown, revoked or expired.")
	ErrForbidden    = apperr.New(apperr.Forbidden, "FORBIDDEN", "This key may not do that.")
	ErrKeyNotFound  = apperr.New(apperr.NotFound, "KEY_NOT_FOUND", "No such key.")
	ErrRateLimited  = apperr.New(apperr.Overloaded, "RATE_LIMITED", "This tenant is sending too many requests.")
)

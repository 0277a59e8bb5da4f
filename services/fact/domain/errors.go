package domain

import (
	"github.com/threadkeep/threadkeep/internal/apperr"
	access "github.com/threadkeep/threadkeep/services/access/domain"
)

// The errors of this slice.
var (
	ErrEntityNotFound = apperr.New(apperr.NotFound, "ENTITY_NOT_FOUND", "No fact names that entity.")
	ErrFactNotFound   = apperr.New(apperr.NotFound, "FACT_NOT_FOUND", "No such fact.")
	ErrSharedBank     = access.ErrForbidden.Saying("This key may write facts only in banks that lie inside its binding.")
	ErrProtected      = access.ErrForbidden.Saying("This key may not pin a fact, nor change a pin or a directive that the operator set. Mint it as trusted to allow that.")
	ErrSuperseded     = apperr.New(apperr.Conflict, "FACT_SUPERSEDED", "That fact already has a successor.")
	ErrPinLimit       = &apperr.Error{Kind: apperr.Invalid, Code: "PIN_LIMIT_EXCEEDED", Field: "pinned", Message: "The bank has no room for this pin."}
)

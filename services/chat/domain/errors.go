package domain

import (
	"fmt"

	"github.com/threadkeep/threadkeep/internal/apperr"
	access "github.com/threadkeep/threadkeep/services/access/domain"
)

// The errors of the chat store. Something out of the caller's reach is not found.
var (
	ErrChatNotFound        = apperr.New(apperr.NotFound, "CHAT_NOT_FOUND", "No such chat.")
	ErrMessageNotFound     = apperr.New(apperr.NotFound, "MESSAGE_NOT_FOUND", "No such message.")
	ErrIdempotencyConflict = apperr.New(apperr.Conflict, "IDEMPOTENCY_CONFLICT", "This externalId already names a message with another role or content.")
	ErrRevisionConflict    = apperr.New(apperr.Conflict, "REVISION_CONFLICT", "The message has been edited since it was read.")
	ErrHeadMoved           = apperr.New(apperr.Conflict, "HEAD_MOVED", "The chat's head is no longer the one that ifHeadSeq names.")
	ErrChatBusy            = apperr.New(apperr.Conflict, "CHAT_BUSY", "A turn is running in this chat. Wait for it, or cancel it.")
	ErrNotAuthor           = access.ErrForbidden.Saying("This key may change only its user's own messages.")
	ErrSourcesDeleted      = apperr.New(apperr.Conflict, "SOURCES_DELETED", "A message was deleted or changed while text was being derived from the chat.")
	ErrUserMessagesOnly    = apperr.New(apperr.Forbidden, "USER_MESSAGES_ONLY", "This key may append only user messages. Mint it as trusted to append others.")
	ErrErasureNotFound     = apperr.New(apperr.NotFound, "ERASURE_NOT_FOUND", "No such erasure.")
	ErrArchiveUnavailable  = apperr.New(apperr.Unavailable, "ARCHIVE_UNAVAILABLE", "The archive is unavailable. Try again shortly.")
	ErrArchiveDamaged      = apperr.New(apperr.Internal, "ARCHIVE_DAMAGED", "A chat's object in the archive is missing or damaged. The server's log names it: put it back from a backup, or delete the chat.")
	ErrGenerationNotOpen   = apperr.New(apperr.Conflict, "GENERATION_NOT_OPEN", "The chat store keeps no changes for this generation of the index.")
)

// ArchivedError is a gateway's refusal to change a log that is in object
// storage. Nothing was changed; the service restores the chat and tries again.
type ArchivedError struct{ ChatID string }

func (e ArchivedError) Error() string { return e.ChatID + " is archived" }

// ConflictError is a gateway's refusal of an append in which the draft at this
// index repeats an external id with another role or content.
type ConflictError struct{ Draft int }

func (e ConflictError) Error() string {
	return fmt.Sprintf("draft %d conflicts with a stored message", e.Draft)
}

// ObjectError is a bucket's failure, with a reason that a tenant may read.
type ObjectError struct {
	Reason string
	Cause  error
}

func (e ObjectError) Error() string { return e.Cause.Error() }

func (e ObjectError) Unwrap() error { return e.Cause }

// UnknownFile says what is wrong with content that names a file which its message may not hold.
func UnknownFile(id string) string {
	return fmt.Sprintf("has the fileId %.64q, which is no upload for this agent by the message's author", id)
}

// DraftError is a gateway's refusal of an append in which a field of the draft at this index does not suit the chat.
type DraftError struct {
	Draft         int
	Field, Reason string
}

func (e DraftError) Error() string {
	return fmt.Sprintf("the %s of draft %d %s", e.Field, e.Draft, e.Reason)
}

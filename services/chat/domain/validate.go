package domain

import (
	"cmp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/threadkeep/threadkeep/internal/apperr"
	"github.com/threadkeep/threadkeep/internal/cleantext"
	"github.com/threadkeep/threadkeep/internal/jsonobject"
	access "github.com/threadkeep/threadkeep/services/access/domain"
)

// PageSize applies the default and the limit to the size of a page.
func PageSize(limit int) int {
	if limit <= 0 {
		return DefaultPageSize
	}
	return min(limit, maxInternalPageSize)
}

// The limits on what is stored.
const (
	MaxTextBytes      = 1 << 20
	MaxAppendMessages = 500
	// MaxIDChars bounds the caller's own ids, and other short names.
	MaxIDChars    = 256
	MaxTitleChars = 1000
	// MaxReferences bounds a message's attachments, and its tool references.
	MaxReferences     = 1000
	MaxReferenceBytes = 1 << 20
	MaxParts          = 1000
	MaxPartsBytes     = 4 << 20
	MaxParticipants   = 100
	// MaxSharedChats bounds the shared chats that one user is in, all of which each of their searches reads.
	MaxSharedChats = 1000
	// MaxSiblings bounds the alternatives to one message.
	MaxSiblings     = 1000
	MaxCommentChars = 4000

	DefaultPageSize = 50
	// Services may read larger pages than the API offers.
	maxInternalPageSize = 1000
	// MaxPageBytes ends a page of the API, with the message that brings it to that size.
	MaxPageBytes         = 4 << 20
	MaxInternalPageBytes = 16 << 20
)

// CheckLength refuses a text of more than limit characters.
func CheckLength(field, text string, limit int) error {
	if len(text) > limit && utf8.RuneCountInString(text) > limit {
		return apperr.Field(field, "must be at most %d characters", limit)
	}
	return nil
}

// NormalizeName makes a short string storable, and checks its length.
func NormalizeName(field string, name *string) error {
	*name = cleantext.String(*name)
	return CheckLength(field, *name, MaxIDChars)
}

// NormalizeTime gives a time the form in which it is read back. RFC 3339 has
// four digits for the year, which a zone offset can push a valid input beyond.
func NormalizeTime(field string, t *time.Time) error {
	*t = t.UTC().Truncate(time.Microsecond)
	if t.Year() < 1 || t.Year() > 9999 {
		return apperr.Field(field, "must be in the years 1 to 9999")
	}
	return nil
}

// Normalize makes the chat storable, and checks it against the limits.
func (c *NewChat) Normalize() error {
	c.Title = cleantext.String(c.Title)
	return cmp.Or(
		NormalizeName("agentId", &c.AgentID),
		NormalizeName("userId", &c.UserID),
		NormalizeName("externalId", &c.ExternalID),
		CheckLength("title", c.Title, MaxTitleChars),
		jsonobject.Normalize("metadata", &c.Metadata),
		NormalizeTime("createdAt", &c.CreatedAt),
	)
}

// Apply patches a chat, and checks the result against the limits.
func (p ChatPatch) Apply(chat *Chat) (err error) {
	if p.Title != nil {
		chat.Title = cleantext.String(*p.Title)
	}
	if seq := p.WindowAfterSeq; seq != nil {
		if *seq < 0 || *seq > chat.LastSeq {
			return apperr.Field("windowAfterSeq", "must be from 0 to the chat's last seq, which is %d", chat.LastSeq)
		}
		if *seq != chat.WindowAfterSeq {
			chat.WindowAfterSeq, chat.WindowMovedSeq = *seq, chat.LastSeq
		}
	}
	if p.Memory != nil {
		chat.Memory = *p.Memory
	}
	if len(p.Metadata) > 0 {
		if chat.Metadata, err = jsonobject.Patch("metadata", chat.Metadata, p.Metadata); err != nil {
			return err
		}
	}
	return CheckLength("title", chat.Title, MaxTitleChars)
}

// Normalize fills in the draft's defaults and checks it, naming its fields after prefix.
func (d *Draft) Normalize(prefix string) error {
	if d.Kind == "" {
		d.Kind = KindMessage
	}
	if d.Status == "" {
		d.Status = StatusComplete
	}
	if d.Kind != KindSummary {
		d.CoversSeq = 0
	}
	d.NoMemory = d.NoMemory || d.Role == RoleTool && !d.MemoryAsked
	d.Content = d.Content.completed(d.Role)
	if d.Mentions = slices.Compact(slices.Sorted(slices.Values(d.Mentions))); len(d.Mentions) > MaxParticipants+1 {
		return apperr.Field(prefix+"mentions", "must name at most %d users", MaxParticipants+1)
	}
	return cmp.Or(
		checkOneOf(prefix+"role", d.Role, RoleUser, RoleAssistant, RoleSystem, RoleTool),
		checkOneOf(prefix+"kind", d.Kind, AllKinds()...),
		checkOneOf(prefix+"status", d.Status, AllStatuses()...),
		d.Content.Validate(prefix+"content"),
		NormalizeName(prefix+"name", &d.Name),
		NormalizeName(prefix+"externalId", &d.ExternalID),
		NormalizeName(prefix+"authorId", &d.AuthorID),
		d.Feedback.Normalize(prefix+"feedback."),
		NormalizeTime(prefix+"editedAt", &d.EditedAt),
		NormalizeName(prefix+"model", &d.Model),
		NormalizeName(prefix+"provider", &d.Provider),
		NormalizeName(prefix+"traceId", &d.TraceID),
		jsonobject.Normalize(prefix+"metadata", &d.Metadata),
		NormalizeTime(prefix+"createdAt", &d.CreatedAt),
	)
}

func checkOneOf[T ~string](field string, value T, allowed ...T) error {
	if slices.Contains(allowed, value) {
		return nil
	}
	return apperr.Field(field, "must be one of %q", allowed)
}

// Normalize makes a participant of a chat storable, and checks it, naming its fields after prefix.
func (p *Participant) Normalize(prefix, chatUserID string) error {
	if p.UserID == "" || p.UserID == chatUserID || strings.HasPrefix(p.UserID, access.ReservedUserPrefix) {
		return apperr.Field(prefix+"userId", "must name another user than the chat's own")
	}
	return cmp.Or(NormalizeName(prefix+"userId", &p.UserID), checkOneOf(prefix+"role", p.Role, Member, Viewer), NormalizeTime(prefix+"addedAt", &p.AddedAt))
}

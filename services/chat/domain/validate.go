package domain

import (
	"cmp"
	"fmt"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/threadkeep/threadkeep/internal/apperr"
	"github.com/threadkeep/threadkeep/internal/cleantext"
)

// The limits on what is stored.
const (
	MaxTextBytes      = 1 << 20
	MaxAppendMessages = 500
	MaxMetadataBytes  = 16 << 10
	MaxMetadataDepth  = 16
	// MaxIDChars bounds the caller's own ids, and other short names.
	MaxIDChars    = 256
	MaxTitleChars = 1000
	// MaxReferences bounds a message's attachments, and its tool references.
	MaxReferences     = 1000
	MaxReferenceBytes = 1 << 20

	DefaultPageSize = 50
	// Services may read larger pages than the API offers.
	maxInternalPageSize = 1000
	// MaxPageBytes ends a page of the API, with the message that brings it to that size.
	MaxPageBytes         = 4 << 20
	maxInternalPageBytes = 16 << 20
)

// storable replaces what Postgres cannot hold in text. The API does the same to
// request bodies, but a model's reply does not come that way.
func storable(text string) string { return cleantext.String(text) }

func checkLength(field, text string, limit int) error {
	if len(text) > limit && utf8.RuneCountInString(text) > limit {
		return apperr.Field(field, "must be at most %d characters", limit)
	}
	return nil
}

// normalizeName makes a short string storable, and checks its length.
func normalizeName(field string, name *string) error {
	*name = storable(*name)
	return checkLength(field, *name, MaxIDChars)
}

// normalizeTime gives a time the form in which it is read back. RFC 3339 has
// four digits for the year, which a zone offset can push a valid input beyond.
func normalizeTime(field string, t *time.Time) error {
	*t = t.UTC().Truncate(time.Microsecond)
	if t.Year() < 1 || t.Year() > 9999 {
		return apperr.Field(field, "must be in the years 1 to 9999")
	}
	return nil
}

func (c *NewChat) normalize() error {
	c.Title = storable(c.Title)
	return cmp.Or(
		normalizeName("agentId", &c.AgentID),
		normalizeName("userId", &c.UserID),
		normalizeName("externalId", &c.ExternalID),
		checkLength("title", c.Title, MaxTitleChars),
		NormalizeObject("metadata", &c.Metadata),
		normalizeTime("createdAt", &c.CreatedAt),
	)
}

func (p ChatPatch) apply(chat *Chat) (err error) {
	if p.Title != nil {
		chat.Title = storable(*p.Title)
	}
	if p.Memory != nil {
		chat.Memory = *p.Memory
	}
	if len(p.Metadata) > 0 {
		if chat.Metadata, err = patchObject("metadata", chat.Metadata, p.Metadata); err != nil {
			return err
		}
	}
	return checkLength("title", chat.Title, MaxTitleChars)
}

// normalizeDrafts returns checked copies of drafts, with their defaults filled in.
func normalizeDrafts(drafts []Draft) ([]Draft, error) {
	if len(drafts) == 0 || len(drafts) > MaxAppendMessages {
		return nil, apperr.Field("messages", "must hold 1 to %d messages, not %d", MaxAppendMessages, len(drafts))
	}
	drafts = slices.Clone(drafts)
	for i := range drafts {
		if err := drafts[i].normalize(fmt.Sprintf("messages[%d].", i)); err != nil {
			return nil, err
		}
	}
	return drafts, nil
}

func (d *Draft) normalize(prefix string) error {
	if d.Kind == "" {
		d.Kind = KindMessage
	}
	if d.Status == "" {
		d.Status = StatusComplete
	}
	if d.Kind != KindSummary {
		d.CoversSeq = 0
	}
	d.Content = d.Content.storable()
	return cmp.Or(
		checkOneOf(prefix+"role", d.Role, RoleUser, RoleAssistant, RoleSystem),
		checkOneOf(prefix+"kind", d.Kind, AllKinds()...),
		checkOneOf(prefix+"status", d.Status, StatusComplete, StatusInterrupted),
		d.Content.Validate(prefix+"content"),
		normalizeName(prefix+"name", &d.Name),
		normalizeName(prefix+"externalId", &d.ExternalID),
		normalizeName(prefix+"model", &d.Model),
		normalizeName(prefix+"provider", &d.Provider),
		normalizeName(prefix+"traceId", &d.TraceID),
		NormalizeObject(prefix+"metadata", &d.Metadata),
		normalizeTime(prefix+"createdAt", &d.CreatedAt),
	)
}

func checkOneOf[T ~string](field string, value T, allowed ...T) error {
	if slices.Contains(allowed, value) {
		return nil
	}
	return apperr.Field(field, "must be one of %q", allowed)
}

// Validate checks content against the limits, naming it as field.
func (c Content) Validate(field string) error {
	switch {
	case len(c.Text) > MaxTextBytes:
		return apperr.Field(field, "text must be at most 1 MiB (%d bytes), not %d bytes", MaxTextBytes, len(c.Text))
	case len(c.ToolRefs) > MaxReferences:
		return apperr.Field(field+".toolRefs", "must hold at most %d items", MaxReferences)
	case len(c.Attachments) > MaxReferences:
		return apperr.Field(field+".attachments", "must hold at most %d items", MaxReferences)
	}
	size := 0
	for _, ref := range c.ToolRefs {
		size += len(ref.CallID) + len(ref.Name) + len(ref.Status)
	}
	for _, file := range c.Attachments {
		size += len(file.Name) + len(file.MediaType) + len(file.URL)
	}
	if size > MaxReferenceBytes {
		return apperr.Field(field, "toolRefs and attachments must be at most 1 MiB together")
	}
	return nil
}

// storable returns a copy in which empty lists are nil, so that equal contents are deeply equal.
func (c Content) storable() Content {
	clean := Content{Text: storable(c.Text)}
	for _, ref := range c.ToolRefs {
		clean.ToolRefs = append(clean.ToolRefs, ToolRef{storable(ref.CallID), storable(ref.Name), storable(ref.Status)})
	}
	for _, file := range c.Attachments {
		clean.Attachments = append(clean.Attachments, Attachment{storable(file.Name), storable(file.MediaType), storable(file.URL), file.Size})
	}
	return clean
}

package httpapi

import (
	"encoding/base64"
	"encoding/json"

	"github.com/threadkeep/threadkeep/internal/apperr"
	"github.com/threadkeep/threadkeep/internal/cleantext"
)

// PageQuery is embedded in the input of every list.
type PageQuery struct {
	Limit  int    `query:"limit" default:"50" minimum:"1" maximum:"200"`
	Cursor string `query:"cursor" maxLength:"4096" doc:"The nextCursor of the previous page."`
}

// Page is one page of a list.
type Page[T any] struct {
	Items      []T     `json:"items"`
	NextCursor *string `json:"nextCursor" doc:"Pass it as cursor for the next page. It is null on the last page."`
}

// NewPage maps items to their wire shape. next is the position after the page,
// or nil on the last one; clients get it as an opaque cursor.
func NewPage[Item, Wire, Position any](items []Item, next *Position, toWire func(Item) Wire) Page[Wire] {
	page := Page[Wire]{Items: make([]Wire, len(items))}
	for i, item := range items {
		page.Items[i] = toWire(item)
	}
	if next != nil {
		// Positions are plain structs, which always encode.
		encoded, _ := json.Marshal(next)
		page.NextCursor = new(base64.RawURLEncoding.EncodeToString(encoded))
	}
	return page
}

// Position reads back the position that [NewPage] was given. It is nil for the
// first page. A client can forge it, so it must never widen what is listed.
func Position[T any](query PageQuery) (position *T, err error) {
	if query.Cursor == "" {
		return position, nil
	}
	decoded, err := base64.RawURLEncoding.DecodeString(query.Cursor)
	if err != nil || json.Unmarshal(cleantext.JSON(decoded), &position) != nil {
		return nil, apperr.ErrBadCursor
	}
	return position, nil
}

// Package jsonlimit refuses JSON that holds too much, while it is read. Decoded, a
// value of two bytes takes up to several hundred, so a limit in bytes is not enough.
package jsonlimit

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/threadkeep/threadkeep/internal/apperr"
)

const (
	// SmallBytes is the size up to which a document needs no check.
	SmallBytes = 64 << 10
	// MaxValues bounds the strings, numbers, lists and objects of one document.
	MaxValues = 250_000
	maxDepth  = 1000
)

// Shape is what a value is expected to be. It is nil where nothing is known of one.
type Shape interface {
	Member(name string) Shape
	// Items returns the shape of a list's items, and how many it may have: any number, if 0.
	Items() (item Shape, limit int)
}

// Check reads one value, and returns how many values it holds. It stops at the first that is past
// a limit, with an error of the kind apperr.Invalid. Any other error is the reader's or the syntax's.
func Check(document io.Reader, shape Shape) (values int, err error) {
	w := walker{decoder: json.NewDecoder(document)}
	w.decoder.UseNumber()
	err = w.value(shape, 0)
	if long, ok := errors.AsType[*longListError](err); ok {
		field := strings.TrimPrefix(long.path, ".")
		err = apperr.Field(field, "must hold at most %d items", long.limit)
	}
	return w.values, err
}

// longListError gathers its path on the way out, which spares every other value the work.
type longListError struct {
	path  string
	limit int
}

func (e *longListError) Error() string { return e.path + " is too long" }

func within(step string, err error) error {
	if long, ok := errors.AsType[*longListError](err); ok {
		long.path = step + long.path
	}
	return err
}

type walker struct {
	decoder *json.Decoder
	values  int
}

func (w *walker) value(shape Shape, depth int) error {
	switch w.values++; {
	case w.values > MaxValues:
		return apperr.Field("body", "must hold at most %d JSON values", MaxValues)
	case depth > maxDepth:
		return apperr.Field("body", "must be nested at most %d levels deep", maxDepth)
	}
	switch token, err := w.decoder.Token(); token {
	case json.Delim('['):
		return w.list(shape, depth)
	case json.Delim('{'):
		return w.object(shape, depth)
	default:
		return err
	}
}

func (w *walker) list(shape Shape, depth int) error {
	var (
		item  Shape
		limit int
	)
	if shape != nil {
		item, limit = shape.Items()
	}
	for i := 0; w.decoder.More(); i++ {
		if limit > 0 && i == limit {
			return &longListError{limit: limit}
		}
		if err := w.value(item, depth+1); err != nil {
			return within(fmt.Sprintf("[%d]", i), err)
		}
	}
	_, err := w.decoder.Token()
	return err
}

func (w *walker) object(shape Shape, depth int) error {
	for w.decoder.More() {
		token, err := w.decoder.Token()
		if err != nil {
			return err
		}
		name, _ := token.(string)
		var member Shape
		if shape != nil {
			member = shape.Member(name)
		}
		if err := w.value(member, depth+1); err != nil {
			return within("."+name, err)
		}
	}
	_, err := w.decoder.Token()
	return err
}

package client

import (
	"iter"
	"net/url"
	"strconv"
	"time"
)

// A Page is one part of a list.
type Page[T any] struct {
	Items []T `json:"items"`
	// NextCursor asks for the following page. It is empty on the last.
	NextCursor string `json:"nextCursor"`
}

// Collect gathers an iterator's items. On an error it also returns those read so far.
func Collect[T any](items iter.Seq2[T, error]) ([]T, error) {
	var all []T
	for item, err := range items {
		if err != nil {
			return all, err
		}
		all = append(all, item)
	}
	return all, nil
}

// paginate fetches each page only when its first item is wanted. An error ends the sequence.
func paginate[T any](first string, fetch func(cursor string) (Page[T], error)) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for cursor := first; ; {
			page, err := fetch(cursor)
			if err != nil {
				var none T
				yield(none, err)
				return
			}
			for _, item := range page.Items {
				if !yield(item, nil) {
					return
				}
			}
			if cursor = page.NextCursor; cursor == "" {
				return
			}
		}
	}
}

// A query holds URL parameters. Empty ones are not sent.
type query map[string]string

func (q query) values() url.Values {
	values := url.Values{}
	for name, value := range q {
		if value != "" {
			values.Set(name, value)
		}
	}
	return values
}

func number[N int | int64](n N) string {
	if n == 0 {
		return ""
	}
	return strconv.FormatInt(int64(n), 10)
}

func instant(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.Format(time.RFC3339Nano)
}

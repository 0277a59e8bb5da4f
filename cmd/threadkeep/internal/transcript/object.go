package transcript

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Object is a JSON object whose names are in lower case and without separators, so that createdAt
// and created_at are one.
type Object map[string]json.RawMessage

var separators = strings.NewReplacer("_", "", "-", "", " ", "")

// AsObject returns the fields of an object, or of the first one in a list. Anything else has none.
func AsObject(raw json.RawMessage) Object {
	var written map[string]json.RawMessage
	decoder := json.NewDecoder(bytes.NewReader(raw))
	if bytes.HasPrefix(raw, []byte("[")) {
		_, _ = decoder.Token()
	}
	_ = decoder.Decode(&written)
	fields := make(Object, len(written))
	for name, value := range written {
		// Of two spellings, the same one wins in every run.
		if name = separators.Replace(strings.ToLower(name)); bytes.Compare(value, fields[name]) > 0 || string(fields[name]) == "null" {
			fields[name] = value
		}
	}
	return fields
}

// Has reports whether any of the fields is there.
func (o Object) Has(names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return o[name] != nil })
}

// First returns the first of the fields that has a value, or JSON's null.
func (o Object) First(names ...string) json.RawMessage {
	for _, name := range names {
		if value := o[name]; value != nil && string(value) != "null" && string(value) != `""` {
			return value
		}
	}
	return json.RawMessage("null")
}

// Word returns a string field in lower case, and nothing for another type.
func (o Object) Word(name string) (word string) {
	_ = json.Unmarshal(o[name], &word)
	return strings.ToLower(strings.TrimSpace(word))
}

// Text returns the first of the fields that has a value, if that is a string or a number.
func (o Object) Text(names ...string) string {
	var text Label
	_ = json.Unmarshal(o.First(names...), &text)
	return string(text)
}

// IsTrue reports whether a field is true.
func (o Object) IsTrue(name string) bool { return string(o[name]) == "true" }

// Explain words encoding/json's errors without its Go types.
func Explain(err error) error {
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		field := mismatch.Field[strings.LastIndex(mismatch.Field, ".")+1:]
		return fmt.Errorf("%s must not be of type %s", strings.ToLower(field), mismatch.Value)
	}
	if _, ok := errors.AsType[*json.SyntaxError](err); ok {
		return fmt.Errorf("not valid JSON: %w", err)
	}
	return err
}

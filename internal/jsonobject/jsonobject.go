// Package jsonobject checks and patches the free-form JSON objects that callers store, such as metadata.
package jsonobject

import (
	"bytes"
	"encoding/json"
	"fmt"

	"github.com/threadkeep/threadkeep/internal/apperr"
	"github.com/threadkeep/threadkeep/internal/cleantext"
)

// The limits on an object.
const (
	MaxBytes = 16 << 10
	MaxDepth = 16
)

// Normalize compacts a caller's free-form JSON object and checks it
// against the limits, naming it as field. JSON null becomes nil. Key order and
// the spelling of numbers are kept.
func Normalize(field string, object *json.RawMessage) error {
	if len(*object) == 0 {
		return nil
	}
	var compact bytes.Buffer
	if err := json.Compact(&compact, cleantext.JSON(*object)); err != nil {
		return apperr.Field(field, "must be a JSON object")
	}
	*object = compact.Bytes()
	switch {
	case isNull(*object):
		*object = nil
	case !isObject(*object):
		return apperr.Field(field, "must be a JSON object")
	case len(*object) > MaxBytes:
		return apperr.Field(field, "must be at most 16 KiB (%d bytes), not %d bytes", MaxBytes, len(*object))
	case depth(*object) > MaxDepth:
		return apperr.Field(field, "must be nested at most %d levels deep", MaxDepth)
	}
	return nil
}

func isNull(compact json.RawMessage) bool   { return string(compact) == "null" }
func isObject(compact json.RawMessage) bool { return bytes.HasPrefix(compact, []byte("{")) }

// depth returns how deeply valid JSON is nested.
func depth(value json.RawMessage) int {
	level, deepest, quoted := 0, 0, false
	for i := 0; i < len(value); i++ {
		switch c := value[i]; {
		case c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case quoted:
		case c == '{' || c == '[':
			level++
			deepest = max(deepest, level)
		case c == '}' || c == ']':
			level--
		}
	}
	return deepest
}

// Patch applies a JSON Merge Patch. Both the patch and the result must keep to the limits.
func Patch(field string, object, patch json.RawMessage) (json.RawMessage, error) {
	if err := Normalize(field, &patch); err != nil || patch == nil {
		return nil, err
	}
	merged, err := mergePatch(object, patch)
	if err != nil {
		return nil, fmt.Errorf("merge %s: %w", field, err)
	}
	if err := Normalize(field, &merged); err != nil {
		return nil, err
	}
	return merged, nil
}

// mergePatch is RFC 7396 on compact JSON. Values stay raw, so no number is rounded.
func mergePatch(target, patch json.RawMessage) (json.RawMessage, error) {
	if !isObject(patch) {
		return patch, nil
	}
	members := map[string]json.RawMessage{}
	if isObject(target) {
		if err := json.Unmarshal(target, &members); err != nil {
			return nil, err
		}
	}
	var changes map[string]json.RawMessage
	if err := json.Unmarshal(patch, &changes); err != nil {
		return nil, err
	}
	for name, change := range changes {
		if isNull(change) {
			delete(members, name)
			continue
		}
		merged, err := mergePatch(members[name], change)
		if err != nil {
			return nil, err
		}
		members[name] = merged
	}
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(members)
	return bytes.TrimSpace(out.Bytes()), err
}

// Canonical encodes a value as JSON with the keys of its objects in order, raw JSON inside it included.
// It returns nil for a value that cannot be encoded.
func Canonical[T any](value T) []byte {
	encoded, err := json.Marshal(value)
	decoder := json.NewDecoder(bytes.NewReader(encoded))
	decoder.UseNumber()
	var tree any
	if err != nil || decoder.Decode(&tree) != nil {
		return nil
	}
	encoded, _ = json.Marshal(tree) // It was JSON a moment ago.
	return encoded
}

// Equal reports whether two values are equal as JSON.
func Equal[T any](a, b T) bool { return bytes.Equal(Canonical(a), Canonical(b)) }

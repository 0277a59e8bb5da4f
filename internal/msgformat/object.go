package msgformat

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/threadkeep/threadkeep/internal/apperr"
)

// object reads the fields of a JSON object, and keeps the first fault that it meets, with the field's path.
//
// Names match exactly. A struct would take "Role" for "role", and so store a message
// under another role than the library that reads it back will see.
type object struct {
	path   string
	fields map[string]json.RawMessage
	fault  *error
}

func readObject(path string, raw json.RawMessage, fault *error) object {
	o := object{path: path, fault: fault}
	if (json.Unmarshal(raw, &o.fields) != nil || o.fields == nil) && *fault == nil {
		*fault = apperr.Field(path, "must be an object")
	}
	return o
}

func (o object) refuse(name, format string, args ...any) {
	if *o.fault == nil {
		*o.fault = apperr.Field(o.path+"."+name, format, args...)
	}
}

// value returns the first of the fields that is neither missing nor null, or nil.
func (o object) value(names ...string) json.RawMessage {
	for _, name := range names {
		if value := o.fields[name]; value != nil && string(value) != "null" {
			return value
		}
	}
	return nil
}

func (o object) has(name string) bool      { return o.value(name) != nil }
func (o object) isTrue(name string) bool   { return string(o.fields[name]) == "true" }
func (o object) isString(name string) bool { return bytes.HasPrefix(o.fields[name], []byte(`"`)) }
func (o object) isList(name string) bool   { return bytes.HasPrefix(o.fields[name], []byte("[")) }

// hint reads a string that the format does not promise, so that a value of another type is no fault.
func (o object) hint(name string) (text string) {
	_ = json.Unmarshal(o.fields[name], &text)
	return text
}

// count reads a number of tokens. Anything else counts as none.
func (o object) count(name string) int {
	var count int32
	_ = json.Unmarshal(o.fields[name], &count)
	return max(int(count), 0)
}

func (o object) optional(name string) string {
	if o.has(name) && !o.isString(name) {
		o.refuse(name, "must be a string")
	}
	return o.hint(name)
}

// text reads a string that must be there, though it may be empty.
func (o object) text(name string) string {
	if !o.has(name) {
		o.refuse(name, "is required")
	}
	return o.optional(name)
}

func (o object) required(name string) string {
	text := o.optional(name)
	if text == "" {
		o.refuse(name, "is required")
	}
	return text
}

func (o object) child(name string) object {
	return readObject(o.path+"."+name, o.fields[name], o.fault)
}

// list reads a list of objects, which may be missing.
func (o object) list(name string) []object {
	var items []json.RawMessage
	if o.has(name) && json.Unmarshal(o.fields[name], &items) != nil {
		o.refuse(name, "must be a list")
	}
	if len(items) > maxBlocks {
		o.refuse(name, "must hold at most %d items", maxBlocks)
		return nil
	}
	objects := make([]object, len(items))
	for i, item := range items {
		objects[i] = readObject(fmt.Sprintf("%s.%s[%d]", o.path, name, i), item, o.fault)
	}
	return objects
}

// maxBlocks is the most parts that a stored message can have.
const maxBlocks = 1000

// content reads a field that is a string or a list of blocks.
func (o object) content(name string, readBlock func(block object) []Part) (parts []Part) {
	switch {
	case o.isString(name):
		return textParts(o.hint(name))
	case !o.isList(name):
		o.refuse(name, "must be a string or a list")
	}
	for _, block := range o.list(name) {
		parts = append(parts, readBlock(block)...)
	}
	return parts
}

// role reads the field of that name, which must be one of those allowed.
func (o object) role(allowed ...string) Role {
	switch role := o.required("role"); {
	case !slices.Contains(allowed, role):
		o.refuse("role", "must be one of %q", allowed)
		return ""
	case role == "developer":
		return System
	case role == "function":
		return Tool
	default:
		return Role(role)
	}
}

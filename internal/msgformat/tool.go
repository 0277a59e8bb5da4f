package msgformat

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
)

// noResult answers a call that has no result, since providers refuse a history with such a call.
const noResult = "No result was recorded for this call."

// failedCall stands for an error that has no words.
const failedCall = "The call failed."

func isCall(part Part) bool   { return part.Type == ToolCall }
func isResult(part Part) bool { return part.Type == ToolResult }
func isFile(part Part) bool   { return part.Type == File }

// ParseArguments reads arguments that a model wrote as text. Text that is not JSON is kept as a string.
func ParseArguments(text string) json.RawMessage {
	switch {
	case isBlank(text):
		return json.RawMessage("{}")
	case json.Valid([]byte(text)):
		return bytes.TrimSpace([]byte(text))
	default:
		return encode(text)
	}
}

// asObject wraps arguments that are not an object, which is all that providers take.
func asObject(arguments json.RawMessage) json.RawMessage {
	switch {
	case len(arguments) == 0, string(arguments) == "null":
		return json.RawMessage("{}")
	case arguments[0] == '{':
		return encode(arguments)
	default:
		return encode(map[string]json.RawMessage{"input": arguments})
	}
}

// resultOf turns what a tool returned into a Result: a string, or a list of parts if there are files.
func resultOf(parts []Part) json.RawMessage {
	if slices.ContainsFunc(parts, isFile) {
		return encode(parts)
	}
	return encode(TextOf(parts))
}

// resultParts is the reverse of resultOf. Any other JSON becomes text.
func resultParts(result json.RawMessage) []Part {
	var text string
	if len(result) == 0 || json.Unmarshal(result, &text) == nil {
		return textParts(text)
	}
	var parts []Part
	isOther := func(part Part) bool { return part.Type != Text && (part.Type != File || part.URL == "") }
	if json.Unmarshal(result, &parts) == nil && slices.ContainsFunc(parts, isFile) && !slices.ContainsFunc(parts, isOther) {
		return parts
	}
	return textParts(string(encode(result)))
}

// notInName matches what some provider refuses in a tool's name or a call's id.
var notInName = regexp.MustCompile(`[^a-zA-Z0-9_-]`)

const (
	maxNameLength = 64
	// maxCallIDLength is OpenAI's limit, which is the lowest.
	maxCallIDLength = 40
)

func validName(name string) string {
	return fmt.Sprintf("%.*s", maxNameLength, notInName.ReplaceAllString(cmp.Or(name, "unknown_tool"), "_"))
}

// callIDs holds the ids of the calls that have been written.
type callIDs map[string]bool

// claim returns the id, or one in its place if it is taken or a provider would refuse it.
// The new one is made from where the call stands, so it is the same in every read.
func (taken callIDs) claim(id, messageID string, place int) string {
	if id == "" || len(id) > maxCallIDLength || notInName.MatchString(id) || taken[id] {
		sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %d", id, messageID, place))
		id = fmt.Sprintf("call_%x", sum[:12])
	}
	taken[id] = true
	return id
}

package transcript

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"

	"github.com/threadkeep/threadkeep/internal/jsonlimit"
	"github.com/threadkeep/threadkeep/internal/msgformat"
	"github.com/threadkeep/threadkeep/internal/shorten"
)

// Part is a piece of a message.
type Part = msgformat.Part

// These stay clear of the store's limits on parts, so that no tool's output can hold up a conversation.
const (
	maxParts         = 1000
	maxPartsBytes    = 3 << 20
	maxPartsValues   = 100_000
	maxOriginalBytes = 256 << 10
	// cutChars is what is kept of each part of a message that is too large.
	cutChars = 16 << 10
)

// Said is a part of text.
func Said(text string) Part { return Part{Type: msgformat.Text, Text: text} }

// Thought is a part of reasoning.
func Thought(text string) Part { return Part{Type: msgformat.Reasoning, Text: strings.TrimSpace(text)} }

// Call is a call of a tool. Its id may be missing, and its arguments may be JSON inside a string.
func Call(id, name string, arguments json.RawMessage) Part {
	var text string
	if len(arguments) == 0 || json.Unmarshal(arguments, &text) == nil {
		arguments = msgformat.ParseArguments(text)
	}
	return Part{Type: msgformat.ToolCall, ID: id, Name: name, Arguments: arguments}
}

// CallIn reads a call under the names that programs give its fields.
func CallIn(fields Object) Part {
	id := fields.Text("id", "toolcallid")
	if fields.Has("function") {
		fields = AsObject(fields["function"])
	}
	return Call(id, fields.Text("name", "toolname"), fields.First("arguments", "input", "args"))
}

// Result is what a tool returned. The call's id may be missing. A list of text blocks becomes their text.
func Result(callID, name string, result json.RawMessage, failed bool) Part {
	var blocks Speech
	if strings.HasPrefix(string(result), "[") && AsObject(result).Word("type") == "text" && json.Unmarshal(result, &blocks) == nil {
		result = Quote(blocks.Text)
	}
	return Part{Type: msgformat.ToolResult, CallID: callID, Name: name, Result: result, IsError: failed}
}

// Quote returns text as a JSON string.
func Quote(text string) json.RawMessage {
	quoted, _ := json.Marshal(text) // A string always encodes.
	return quoted
}

// blockParts reads a block of content that is no text: reasoning, a call or a result.
func blockParts(block Object) []Part {
	switch kind := block.Word("type"); {
	case string(block["thought"]) == "true", strings.HasPrefix(kind, "think"), kind == "reasoning":
		return []Part{Thought(block.Text("thinking", "think", "text", "reasoning"))}
	case strings.HasSuffix(kind, "result"):
		return []Part{Result(block.Text("tooluseid", "toolcallid"), block.Text("name", "toolname"), block.First("content", "result", "output"), block.IsTrue("iserror"))}
	case block.Has("toolcall"):
		// LibreChat nests the call, with its output in it.
		block = AsObject(block["toolcall"])
		call := CallIn(block)
		if !block.Has("output") {
			return []Part{call}
		}
		return []Part{call, Result(call.ID, call.Name, block["output"], false)}
	default:
		return []Part{CallIn(block)}
	}
}

func isText(part Part) bool { return part.Type == msgformat.Text }

// settleParts leaves a message the parts that are worth storing beside its text, and reports whether any had to be cut.
func (m *Message) settleParts() (cut bool) {
	given := len(m.Parts)
	parts := slices.DeleteFunc(slices.Clone(m.Parts), func(p Part) bool {
		blank := (isText(p) || p.Type == msgformat.Reasoning) && strings.TrimSpace(p.Text) == ""
		return blank || p.Type == msgformat.File || p.Type == msgformat.ToolCall && p.Name == ""
	})
	// A reader may have taken out of the text what a program wrote into it.
	cleaned := !slices.Equal(strings.Fields(msgformat.TextOf(parts)), strings.Fields(m.Text))
	if cleaned {
		if parts = slices.DeleteFunc(parts, isText); m.HasText() {
			parts = append(parts, Said(m.Text))
		}
	}
	if !slices.ContainsFunc(parts, func(p Part) bool { return !isText(p) }) {
		parts = nil
	} else if cut = !fit(parts); cut {
		parts = cutParts(parts)
	}
	if m.Parts = parts; cleaned || cut || parts == nil || len(parts) != given || m.Original != nil && len(m.Original.JSON) > maxOriginalBytes {
		m.Original = nil
	}
	return cut
}

func fit(parts []Part) bool {
	encoded, _ := json.Marshal(parts) // They hold only JSON that has been parsed.
	if len(encoded) > jsonlimit.SmallBytes {
		if values, err := jsonlimit.Check(bytes.NewReader(encoded), nil); err != nil || values > maxPartsValues {
			return false
		}
	}
	return len(encoded) <= maxPartsBytes && len(parts) <= maxParts
}

// cutParts shortens all but the text, and leaves only that if it is not enough.
func cutParts(parts []Part) []Part {
	const mark = "\n[cut short by the import]"
	for i := range parts {
		part := &parts[i]
		if !isText(*part) && len(part.Text) > cutChars {
			part.Text = shorten.Start(part.Text, cutChars) + mark
		}
		for _, value := range []*json.RawMessage{&part.Arguments, &part.Result} {
			if text := string(*value); len(text) > cutChars {
				_ = json.Unmarshal(*value, &text) // Anything but a string is cut as JSON.
				*value = Quote(shorten.Start(text, cutChars) + mark)
			}
		}
	}
	if !fit(parts) {
		return nil
	}
	return parts
}

package toolargs

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
)

// maxBranches bounds the work on a schema whose references go round or fan out.
const maxBranches = 200

// refusedAtTop are the keywords that Anthropic or OpenAI refuse at the top of a tool's schema.
var refusedAtTop = []string{"allOf", "anyOf", "oneOf", "$ref", "not", "enum", "const"}

type schemaObject map[string]json.RawMessage

// Flatten returns a schema as providers take it: one object with properties. It gathers
// the properties of all branches, and moves the rules that combine them into the description.
func Flatten(schema json.RawMessage) json.RawMessage {
	root := decodeAs[schemaObject](schema)
	walk := schemaWalk{root: root, properties: map[string][]json.RawMessage{}}
	required := walk.visit(root)

	rules := schemaObject{}
	for _, keyword := range refusedAtTop {
		if rule, has := root[keyword]; has {
			rules[keyword] = rule
			delete(root, keyword)
		}
	}
	if len(rules) > 0 {
		properties := schemaObject{}
		for name, forms := range walk.properties {
			if properties[name] = forms[0]; len(forms) > 1 {
				properties[name] = encode(schemaObject{"anyOf": encode(forms)})
			}
		}
		root["properties"] = encode(properties)
		root["description"] = encode(strings.TrimSpace(decodeAs[string](root["description"]) + " The arguments must also satisfy " + string(encode(rules))))
		if len(required) > 0 {
			root["required"] = encode(slices.Compact(slices.Sorted(slices.Values(required))))
		}
	}
	if root["type"] = encode("object"); decodeAs[schemaObject](root["properties"]) == nil {
		root["properties"] = encode(schemaObject{})
	}
	return encode(root)
}

type schemaWalk struct {
	root schemaObject
	// properties holds each form that a property takes.
	properties map[string][]json.RawMessage
	visited    int
}

// visit gathers a schema's properties, and returns those that it always requires.
func (w *schemaWalk) visit(schema schemaObject) []string {
	if w.visited++; w.visited > maxBranches {
		return nil
	}
	for name, form := range decodeAs[schemaObject](schema["properties"]) {
		if !slices.ContainsFunc(w.properties[name], func(known json.RawMessage) bool { return bytes.Equal(known, form) }) {
			w.properties[name] = append(w.properties[name], form)
		}
	}
	required := decodeAs[[]string](schema["required"])
	if path, local := strings.CutPrefix(decodeAs[string](schema["$ref"]), "#/"); local {
		target := w.root
		for step := range strings.SplitSeq(path, "/") {
			target = decodeAs[schemaObject](target[step])
		}
		required = append(required, w.visit(target)...)
	}
	for _, branch := range decodeAs[[]schemaObject](schema["allOf"]) {
		required = append(required, w.visit(branch)...)
	}
	for _, keyword := range []string{"anyOf", "oneOf"} {
		var common []string
		for i, branch := range decodeAs[[]schemaObject](schema[keyword]) {
			own := w.visit(branch)
			if i == 0 {
				common = own
			}
			common = slices.DeleteFunc(common, func(name string) bool { return !slices.Contains(own, name) })
		}
		required = append(required, common...)
	}
	return required
}

// decodeAs returns the zero value for a keyword that is absent or of another type.
func decodeAs[T any](raw json.RawMessage) (value T) {
	_ = json.Unmarshal(raw, &value)
	return value
}

func encode[T any](value T) json.RawMessage {
	raw, _ := json.Marshal(value) // It holds only text and what was read as JSON.
	return raw
}

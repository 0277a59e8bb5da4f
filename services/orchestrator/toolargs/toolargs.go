// Package toolargs turns the arguments that a language model wrote for a tool
// into JSON that satisfies the tool's schema, or says what is wrong with them.
//
// It repairs only slips whose meaning is certain: a code fence, a trailing
// comma, JSON encoded twice, a number or boolean in quotes, a lone value for a
// list, and null for an optional argument.
package toolargs

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
)

var (
	codeFence = regexp.MustCompile("(?s)^```[a-zA-Z]*\\s*(.*?)\\s*```$")
	// Strings are matched too, so that commas inside them are left alone.
	trailingComma = regexp.MustCompile(`("(?:[^"\\]|\\.)*")|,\s*([}\]])`)
	errorLocation = regexp.MustCompile(`^(?:validating [^:]*: )+`)
	errorProperty = regexp.MustCompile(`validating /properties/([^/:]+)`)
)

// Error says why arguments cannot be used.
type Error struct {
	// Argument is the one at fault, or empty if the fault is not in one of them.
	Argument string
	Problem  string
}

func (e *Error) Error() string { return strings.TrimSpace(e.Argument + " " + e.Problem) }

// Schema is a compiled JSON Schema for a tool's arguments.
type Schema struct {
	resolved *jsonschema.Resolved
}

// Compile prepares a schema. References to other documents are not followed.
func Compile(schema json.RawMessage) (*Schema, error) {
	var parsed jsonschema.Schema
	if err := json.Unmarshal(schema, &parsed); err != nil {
		return nil, fmt.Errorf("read schema: %w", err)
	}
	// The schema is checked as the validator has read it, which takes keywords in any case.
	read, err := json.Marshal(&parsed)
	if err := cmp.Or(err, checkReferences(read)); err != nil {
		return nil, err
	}
	// The validator refuses every value under a draft that it does not know.
	if strings.Contains(parsed.Schema, "/draft-0") {
		parsed.Schema = "http://json-schema.org/draft-07/schema#"
	} else {
		parsed.Schema = ""
	}
	resolved, err := parsed.Resolve(nil)
	if err != nil {
		return nil, fmt.Errorf("resolve schema: %w", err)
	}
	return &Schema{resolved: resolved}, nil
}

// Object repairs the syntax of text and returns it as a JSON object with sorted
// keys, so that equal arguments are equal bytes. Its error is an *Error.
func Object(text string) (json.RawMessage, error) {
	arguments, err := parse(text)
	if err != nil {
		return nil, err
	}
	return json.Marshal(arguments)
}

// Repair is Object, followed by fitting the values to the schema and checking them.
func (s *Schema) Repair(text string) (json.RawMessage, error) {
	arguments, err := parse(text)
	if err != nil {
		return nil, err
	}
	schema := s.resolved.Schema()
	coerce(arguments, schema)
	if err := checkNames(arguments, schema); err != nil {
		return nil, err
	}
	repaired, err := json.Marshal(arguments)
	if err != nil {
		return nil, err
	}
	return repaired, s.validate(repaired)
}

// Check returns a model's answer without any code fence, if that is JSON which satisfies the schema.
func (s *Schema) Check(answer string) (string, error) {
	answer = codeFence.ReplaceAllString(strings.TrimSpace(answer), "$1")
	if !json.Valid([]byte(answer)) {
		return "", &Error{Problem: "is not JSON"}
	}
	return answer, s.validate(json.RawMessage(answer))
}

func (s *Schema) validate(arguments json.RawMessage) error {
	// Decoded again because the validator takes a json.Number for a string.
	var instance any
	if json.Unmarshal(arguments, &instance) != nil {
		return &Error{Problem: "must not hold a number that large"}
	}
	err := s.resolved.Validate(instance)
	if err == nil {
		return nil
	}
	invalid := &Error{Problem: "is not valid: " + errorLocation.ReplaceAllString(err.Error(), "")}
	if match := errorProperty.FindStringSubmatch(err.Error()); match != nil {
		invalid.Argument = match[1]
	}
	return invalid
}

func checkNames(arguments map[string]any, schema *jsonschema.Schema) error {
	for _, name := range schema.Required {
		if _, ok := arguments[name]; !ok {
			return &Error{Argument: name, Problem: "is required"}
		}
	}
	// The library reads "additionalProperties": false as {"not": {}}.
	if extra := schema.AdditionalProperties; extra == nil || extra.Not == nil || len(schema.PatternProperties) > 0 {
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(arguments)) {
		if schema.Properties[name] == nil {
			return &Error{Argument: name, Problem: "is not an argument of this tool"}
		}
	}
	return nil
}

func parse(text string) (map[string]any, error) {
	text = codeFence.ReplaceAllString(strings.TrimSpace(text), "$1")
	if text == "" || text == "null" {
		return map[string]any{}, nil
	}
	value := decode(trailingComma.ReplaceAllString(text, "$1$2"))
	if twice, ok := value.(string); ok {
		value = decode(twice)
	}
	arguments, ok := value.(map[string]any)
	if !ok {
		return nil, &Error{Problem: "must be one JSON object"}
	}
	return arguments, nil
}

// decode returns nil unless text is one JSON value. Numbers keep every digit.
func decode(text string) any {
	if !json.Valid([]byte(text)) {
		return nil
	}
	var value any
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	if decoder.Decode(&value) != nil {
		return nil
	}
	return value
}

// coerce returns value as the schema's type where that loses nothing. Maps and
// slices are changed in place.
func coerce(value any, schema *jsonschema.Schema) any {
	if schema == nil {
		return value
	}
	if text, ok := value.(string); ok {
		value = unquote(text, schema.Type)
	}
	if _, isList := value.([]any); schema.Type == "array" && !isList && value != nil {
		value = []any{value}
	}
	switch v := value.(type) {
	case json.Number:
		return coerceNumber(v, schema.Type)
	case []any:
		for i := range v {
			v[i] = coerce(v[i], schema.Items)
		}
	case map[string]any:
		for name, field := range v {
			property := schema.Properties[name]
			// Type is empty where a schema allows several, null perhaps among them.
			if field == nil && property != nil && property.Type != "" && !slices.Contains(schema.Required, name) {
				delete(v, name)
				continue
			}
			v[name] = coerce(field, property)
		}
	}
	return value
}

func coerceNumber(number json.Number, want string) any {
	if want == "string" {
		return number.String()
	}
	if f, err := number.Float64(); err == nil && want == "integer" && strings.ContainsAny(number.String(), ".eE") {
		return json.Number(strconv.FormatFloat(f, 'f', -1, 64))
	}
	return number
}

// unquote returns the value inside text if it is of the wanted type.
func unquote(text, want string) any {
	var matches bool
	inner := decode(text)
	switch inner.(type) {
	case json.Number:
		matches = want == "number" || want == "integer"
	case bool:
		matches = want == "boolean"
	case []any:
		matches = want == "array"
	case map[string]any:
		matches = want == "object"
	}
	if matches {
		return inner
	}
	return text
}

package toolargs

import (
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

const (
	maxReferenceSteps = 100_000
	maxReferenceDepth = 100
)

var errEndlessReferences = errors.New("its references go round in a circle, or fan out too far")

// checkReferences refuses a schema that would keep the validator on one value without end,
// such as {"$ref": "#"}. That would overflow the stack, from which no process recovers.
func checkReferences(schema []byte) error {
	walk := referenceWalk{root: decode(string(schema))}
	if err := walk.visit(walk.root, true); err != nil {
		return err
	}
	if walk.steps > 0 && walk.innerID {
		return errors.New("$ref is not supported together with an inner $id")
	}
	return nil
}

type referenceWalk struct {
	root  any
	steps int
	// innerID is set if some part of the schema gives references another base than the root.
	innerID bool
}

// visit follows the references in every part of a value.
func (w *referenceWalk) visit(value any, isRoot bool) error {
	inner, _ := value.([]any)
	if object, ok := value.(map[string]any); ok {
		if _, dynamic := object["$dynamicRef"].(string); dynamic {
			return errors.New("$dynamicRef is not supported")
		}
		if _, named := object["$id"].(string); named && !isRoot {
			w.innerID = true
		}
		if _, refers := object["$ref"].(string); refers {
			if err := w.follow(object, 0); err != nil {
				return err
			}
		}
		inner = slices.Collect(maps.Values(object))
	}
	for _, member := range inner {
		if err := w.visit(member, false); err != nil {
			return err
		}
	}
	return nil
}

// follow goes through the schemas that apply to the same value as the given one.
func (w *referenceWalk) follow(schema any, depth int) error {
	if w.steps++; w.steps > maxReferenceSteps || depth > maxReferenceDepth {
		return errEndlessReferences
	}
	object, _ := schema.(map[string]any)
	var next []any
	for keyword, value := range object {
		list, _ := value.([]any)
		members, _ := value.(map[string]any)
		switch keyword {
		case "not", "if", "then", "else":
			next = append(next, value)
		case "allOf", "anyOf", "oneOf":
			next = append(next, list...)
		case "dependentSchemas", "dependencies":
			next = slices.AppendSeq(next, maps.Values(members))
		case "$ref":
			target, err := w.find(fmt.Sprint(value))
			if err != nil {
				return err
			}
			next = append(next, target)
		}
	}
	for _, applied := range next {
		if err := w.follow(applied, depth+1); err != nil {
			return err
		}
	}
	return nil
}

var pointerEscapes = strings.NewReplacer("~1", "/", "~0", "~")

// find returns the part of the schema that a reference points to.
func (w *referenceWalk) find(reference string) (any, error) {
	pointer, err := url.PathUnescape(reference)
	steps := strings.Split(pointer, "/")
	var target any
	if err == nil && steps[0] == "#" {
		target = w.root
	}
	for _, step := range steps[1:] {
		list, _ := target.([]any)
		object, _ := target.(map[string]any)
		if i, err := strconv.Atoi(step); err == nil && i >= 0 && i < len(list) {
			target = list[i]
		} else {
			target = object[pointerEscapes.Replace(step)]
		}
	}
	if target == nil {
		return nil, fmt.Errorf("$ref %q does not point into the schema", reference)
	}
	return target, nil
}

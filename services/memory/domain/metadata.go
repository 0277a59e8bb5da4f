package domain

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/threadkeep/threadkeep/internal/apperr"
	"github.com/threadkeep/threadkeep/internal/scrub"
)

// The limits of a metadata filter.
const (
	MaxFilterKeys   = 16
	MaxFilterValues = 100
	MaxFilterBytes  = 16 << 10
)

// Tag is one key of some metadata with one of its values, written as `"key":value`.
// Equal values are written alike, so tags are compared as strings.
type Tag string

// TagsOf returns a tag for each string, number, boolean or null at the top of a JSON object, or in a list there.
func TagsOf(metadata json.RawMessage) []Tag {
	var members map[string]json.RawMessage
	_ = json.Unmarshal(metadata, &members) // No metadata has no tags.
	var tags []Tag
	for key, value := range members {
		own, _ := tagsOfKey(key, value)
		tags = append(tags, own...)
	}
	slices.Sort(tags)
	return slices.Compact(tags)
}

// tagsOfKey also reports whether every value made a tag.
func tagsOfKey(key string, value json.RawMessage) (tags []Tag, all bool) {
	values := []json.RawMessage{value}
	if bytes.HasPrefix(value, []byte("[")) {
		values = nil
		_ = json.Unmarshal(value, &values) // It was cut from valid JSON.
	}
	name, _ := json.Marshal(key)
	for _, value := range values {
		if plain, ok := plainValue(value); ok {
			tags = append(tags, Tag(string(name)+":"+plain))
		}
	}
	return tags, len(tags) == len(values)
}

// plainValue spells a JSON scalar in one way, whatever its escapes or trailing zeros.
func plainValue(value json.RawMessage) (string, bool) {
	text := string(value)
	switch text[0] {
	case '{', '[':
		return "", false
	case '"':
		_ = json.Unmarshal(value, &text)
		quoted, _ := json.Marshal(text)
		return string(quoted), true
	case 't', 'f', 'n':
		return text, true
	}
	if !strings.ContainsAny(text, ".eE") {
		return text, true // A long id would lose digits as a float.
	}
	number, err := strconv.ParseFloat(text, 64)
	return strconv.FormatFloat(number, 'f', -1, 64), err == nil
}

// ScrubbedMetadata is the metadata without credentials, or nil for none.
func ScrubbedMetadata(metadata json.RawMessage) json.RawMessage {
	scrubbed, _ := scrub.JSON(metadata)
	return scrubbed
}

// TagCondition is one key of a metadata filter. An item meets it with any of Tags, or by being in one of Sources.
type TagCondition struct {
	Tags    []Tag
	Sources []string
}

// MetBy reports whether any of the tags is wanted.
func (c TagCondition) MetBy(tags []Tag) bool {
	return slices.ContainsFunc(c.Tags, func(tag Tag) bool { return slices.Contains(tags, tag) })
}

// TagFilter is a metadata filter as an index applies it. An item must meet every condition.
type TagFilter struct {
	Conditions []TagCondition
	// Retagged gives, by id, the items whose tags in the index are out of date, with the true ones.
	Retagged map[string][]Tag
}

// ParseTagConditions reads a search's metadata filter, which may be empty.
func ParseTagConditions(filter json.RawMessage) ([]TagCondition, error) {
	var members map[string]json.RawMessage
	switch {
	case len(filter) == 0:
		return nil, nil
	case len(filter) > MaxFilterBytes:
		return nil, apperr.Field("metadata", "must be at most %d bytes long", MaxFilterBytes)
	case json.Unmarshal(filter, &members) != nil:
		return nil, apperr.Field("metadata", "must be an object")
	case len(members) > MaxFilterKeys:
		return nil, apperr.Field("metadata", "must have at most %d keys", MaxFilterKeys)
	}
	var conditions []TagCondition
	for _, key := range slices.Sorted(maps.Keys(members)) {
		tags, all := tagsOfKey(key, members[key])
		if !all || len(tags) == 0 || len(tags) > MaxFilterValues {
			return nil, apperr.Field("metadata."+key, "must be a string, a number, a boolean or null, or a list of 1 to %d of those", MaxFilterValues)
		}
		conditions = append(conditions, TagCondition{Tags: tags})
	}
	return conditions, nil
}

// Objects returns the two smallest JSON objects that have the tag: with its value alone, and in a list.
func (t Tag) Objects() []string {
	decoder := json.NewDecoder(strings.NewReader(string(t)))
	_, _ = decoder.Token()
	key, value := t[:decoder.InputOffset()], t[decoder.InputOffset()+1:]
	return []string{string("{" + t + "}"), string("{" + key + ":[" + value + "]}")}
}

package exports

import (
	"cmp"
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"
)

var (
	// marker matches both generations of the marks that ChatGPT's page turns into links, cards and citations.
	marker = regexp.MustCompile(`\x{E200}[^\x{E200}\x{E201}]*\x{E201}|[\x{E200}-\x{E20F}]|【[^【】†]*†[^【】]*】`)
	// writingBlock matches the frame around a draft, such as an email.
	writingBlock = regexp.MustCompile(`(?ms)^:::writing\{[^\n]*\}\n(.*?)\n:::$`)
)

// withoutMarkers replaces each marker by the words of the sentence that it holds, if any.
func withoutMarkers(text string) string {
	return marker.ReplaceAllStringFunc(writingBlock.ReplaceAllString(text, "$1"), func(mark string) string {
		fields := append(strings.Split(strings.Trim(mark, "\ue200\ue201"), "\ue202"), "", "")
		kind, first, second := fields[0], fields[1], fields[2]
		switch {
		case strings.HasSuffix(kind, "entity"):
			return entityName(json.RawMessage(first))
		case kind == "products":
			var list struct{ Selections []json.RawMessage }
			_ = json.Unmarshal([]byte(first), &list)
			names := make([]string, len(list.Selections))
			for i, product := range list.Selections {
				names[i] = entityName(product)
			}
			return strings.Join(names, ", ")
		case kind == "url" && strings.Contains(second, ":"):
			return "[" + first + "](" + second + ")"
		case kind == "url", kind == "link_title", kind == "video":
			return first
		case kind == "genui":
			var widgets map[string]struct{ Content string }
			_ = json.Unmarshal([]byte(first), &widgets) // A chart's content is no text.
			var words string
			for _, name := range slices.Sorted(maps.Keys(widgets)) {
				words = cmp.Or(words, widgets[name].Content)
			}
			return words
		default:
			return ""
		}
	})
}

// entityName reads ["city", "Porto", ...].
func entityName(list json.RawMessage) string {
	var fields [2]string
	_ = json.Unmarshal(list, &fields)
	return fields[1]
}

package chatpages

import (
	"encoding/json"
	"strings"

	"github.com/threadkeep/threadkeep/internal/shorten"
	"github.com/threadkeep/threadkeep/pkg/client"
)

// maxFoldChars keeps a tool's large result from filling a page.
const maxFoldChars = 20_000

// A fold is a part of a message that opens on demand. One without a Body is only a label.
type fold struct{ Label, Status, Body string }

// foldsOf returns a message's reasoning, calls and results, and then the calls of which only the name was kept.
func foldsOf(content client.Content) (folds []fold) {
	calls := map[string]int{}
	for _, part := range content.Parts {
		switch part.Type() {
		case "reasoning":
			folds = append(folds, fold{Label: "Reasoning", Body: fieldOf(part, "text")})
		case "toolCall":
			calls[fieldOf(part, "id")] = len(folds)
			folds = append(folds, fold{Label: fieldOf(part, "name"), Body: fieldOf(part, "arguments")})
		case "toolResult":
			if at, found := calls[fieldOf(part, "callId")]; found {
				folds[at].Body += "\n\n→ " + fieldOf(part, "result")
			} else {
				folds = append(folds, fold{Label: "Result", Body: fieldOf(part, "result")})
			}
		}
	}
	for _, ref := range content.ToolRefs {
		if at, found := calls[ref.CallID]; found {
			folds[at].Status = ref.Status
		} else {
			folds = append(folds, fold{Label: ref.Name, Status: ref.Status})
		}
	}
	return folds
}

// fieldOf returns a string as it is, and any other value as JSON.
func fieldOf(part client.Part, name string) string {
	text, isText := part[name].(string)
	if !isText && part[name] != nil {
		var written strings.Builder
		encoder := json.NewEncoder(&written)
		encoder.SetEscapeHTML(false)
		encoder.SetIndent("", "  ")
		_ = encoder.Encode(part[name]) // It has just been decoded.
		text = strings.TrimSpace(written.String())
	}
	return shorten.WithEllipsis(text, maxFoldChars)
}

// Package builtin answers turns when no model is set, so that a new user can
// see memory work before they have a provider's key.
package builtin

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"time"

	"github.com/threadkeep/threadkeep/internal/tokens"
	"github.com/threadkeep/threadkeep/services/orchestrator/domain"
	"github.com/threadkeep/threadkeep/services/orchestrator/tools"
)

const (
	notice = "No model is set, so this is the built-in responder, which only searches memory. " +
		"For real replies, set ANTHROPIC_API_KEY, or OPENAI_BASE_URL and DEFAULT_MODEL.\n\n"

	// queryTokens keeps a long message under the limit on a query.
	queryTokens = 1000
	// quotedHits keeps the best one in view on a phone.
	quotedHits = 3
)

// Responder is a [domain.IModelGateway] that calls memory_search with the
// user's message and quotes the hits.
type Responder struct{}

// Generate implements [domain.IModelGateway].
func (Responder) Generate(_ context.Context, _ domain.Profile, request domain.Request, onDelta func(domain.Delta)) (domain.Completion, error) {
	last := request.Messages[len(request.Messages)-1]
	if last.Role == domain.RoleUser && !request.ToolsClosed && request.Offers(tools.MemorySearch) {
		// The user's own words come after the memory block.
		arguments, err := json.Marshal(map[string]string{"query": tokens.Clip(last.Parts[len(last.Parts)-1].Text, queryTokens)})
		call := domain.ToolCall{ID: "call_builtin", Name: tools.MemorySearch, Arguments: string(arguments)}
		return domain.Completion{Calls: []domain.ToolCall{call}, Finish: domain.FinishStop}, err
	}
	for line := range strings.Lines(notice + quote(last)) {
		onDelta(domain.Delta{Text: line})
	}
	return domain.Completion{Finish: domain.FinishStop}, nil
}

// Check implements [domain.IModelGateway].
func (Responder) Check(context.Context) error { return nil }

func quote(result domain.PromptMessage) string {
	var found tools.SearchResult
	if result.Role != domain.RoleTool || result.Parts[0].Failed || json.Unmarshal([]byte(result.Text()), &found) != nil {
		return "Memory could not be searched."
	}
	if len(found.Hits) == 0 {
		return "memory_search found nothing."
	}
	var text strings.Builder
	text.WriteString("memory_search found:")
	for i, hit := range found.Hits[:min(len(found.Hits), quotedHits)] {
		fmt.Fprintf(&text, "\n%d. “%s” (%s, %s)", i+1, hit.Text, cmp.Or(hit.Name, hit.Role, string(hit.Kind)), hit.CreatedAt.Format(time.DateOnly))
	}
	return text.String()
}

package tools

import (
	"context"
	"encoding/json"
	"errors"

	fact "github.com/threadkeep/threadkeep/services/fact/domain"
	memory "github.com/threadkeep/threadkeep/services/memory/domain"
	"github.com/threadkeep/threadkeep/services/orchestrator/domain"
)

// MemoryRelated is the name of the tool that walks relations.
const MemoryRelated = "memory_related"

// Related returns memory_related.
func Related(entities domain.IEntityGateway) []domain.Tool {
	return []domain.Tool{{
		ToolSpec: domain.ToolSpec{
			Name:        MemoryRelated,
			Description: "List the facts about a person, place or thing, and with depth those about what it is related to.",
			ReadOnly:    true,
			Schema: json.RawMessage(`{
				"type": "object",
				"properties": {"entity": {"type": "string"}, "depth": {"type": "integer", "minimum": 1, "maximum": 3}},
				"required": ["entity"],
				"additionalProperties": false
			}`),
		},
		Run: typed(relatedTool{entities}.walk),
	}}
}

type relatedTool struct{ entities domain.IEntityGateway }

type relatedArguments struct {
	Entity string
	Depth  int
}

// relatedResult has no facts for a name that is unknown, which is no failure.
type relatedResult struct {
	Name      string          `json:"name"`
	Aliases   []string        `json:"aliases,omitempty"`
	Facts     []Recalled      `json:"facts"`
	Relations []fact.Relation `json:"relations"`
	Truncated bool            `json:"truncated,omitempty"`
}

func (t relatedTool) walk(ctx context.Context, call domain.Invocation, in relatedArguments) (relatedResult, error) {
	found, err := t.entities.Walk(ctx, call.Caller, fact.Walk{Owner: call.Owner, Name: in.Entity, Depth: in.Depth})
	result := relatedResult{Name: in.Entity, Facts: []Recalled{}, Relations: []fact.Relation{}, Truncated: found.Truncated}
	if errors.Is(err, fact.ErrEntityNotFound) {
		return result, nil
	}
	if err != nil {
		return result, err
	}
	result.Name, result.Aliases = found.Spellings[0], found.Spellings[1:]
	for _, f := range found.Facts {
		shown := recalled(memory.Item{Kind: memory.KindFact, ID: f.ID, Text: f.Text, CreatedAt: f.CreatedAt}, false)
		shown.Key = f.Key
		result.Facts, result.Relations = append(result.Facts, shown), append(result.Relations, f.Relations...)
	}
	report(call, result.Facts...)
	return result, nil
}

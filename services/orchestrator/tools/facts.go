package tools

import (
	"context"
	"encoding/json"
	"errors"
	"strings"

	"github.com/threadkeep/threadkeep/internal/apperr"
	fact "github.com/threadkeep/threadkeep/services/fact/domain"
	"github.com/threadkeep/threadkeep/services/orchestrator/domain"
)

// The names of the tools that change facts.
const (
	MemoryRetain = "memory_retain"
	MemoryForget = "memory_forget"
)

// ErrMemoryOff refuses to remember anything from a chat that is kept out of memory.
var ErrMemoryOff = apperr.New(apperr.Conflict, "MEMORY_OFF", "Memory is off for this chat, so nothing from it can be remembered.")

// Facts returns memory_retain and memory_forget.
func Facts(facts domain.IFactGateway, memory domain.IMemoryGateway) []domain.Tool {
	tools := factTools{facts, memory}
	return []domain.Tool{{
		ToolSpec: domain.ToolSpec{
			Name:        MemoryRetain,
			Description: "Remember something durable that the user has just stated or confirmed. Never store what you recalled.",
			Schema: json.RawMessage(`{
				"type": "object",
				"properties": {
					"text":       {"type": "string", "description": "One sentence that stands alone."},
					"kind":       {"type": "string", "enum": ["fact", "preference", "directive", "decision"]},
					"key":        {"type": "string", "description": "The subject, such as employer. Replaces the fact with this key."},
					"importance": {"type": "number", "minimum": 0, "maximum": 1}
				},
				"required": ["text"],
				"additionalProperties": false
			}`),
		},
		Run: typed(tools.retain),
	}, {
		ToolSpec: domain.ToolSpec{
			Name:        MemoryForget,
			Description: "Forget a fact or a message for good, when the user asks. Find its id with memory_search. The result lists what else holds it.",
			Destructive: true,
			Schema: json.RawMessage(`{
				"type": "object",
				"properties": {"id": {"type": "string"}},
				"required": ["id"],
				"additionalProperties": false
			}`),
		},
		Run: typed(tools.forget),
	}}
}

type retainArguments struct {
	Text, Key  string
	Kind       fact.Kind
	Importance *float64
}

type retainResult struct {
	ID   string    `json:"id"`
	Kind fact.Kind `json:"kind"`
	Key  string    `json:"key,omitempty"`
	// Text is as it was stored. Redacted says that a credential was taken out of it.
	Text         string `json:"text"`
	Redacted     bool   `json:"redacted,omitempty"`
	AlreadyKnown bool   `json:"alreadyKnown"`
}

type factTools struct {
	facts  domain.IFactGateway
	memory domain.IMemoryGateway
}

func (t factTools) retain(ctx context.Context, call domain.Invocation, in retainArguments) (retainResult, error) {
	sources := sourcesOf(call.Turn)
	if len(sources) > 0 && !call.Turn.Memory {
		return retainResult{}, ErrMemoryOff
	}
	written, err := t.facts.Retain(ctx, call.Caller, fact.RetainInput{Owner: call.Owner, Draft: fact.Draft{
		Statement: fact.Statement{Kind: in.Kind, Key: in.Key, Text: in.Text}, Importance: in.Importance, Sources: sources,
	}})
	if invalid, ok := errors.AsType[*apperr.Error](err); ok && invalid.Code == apperr.CodeValidation {
		err = apperr.Field("arguments."+invalid.Field, "%s", strings.TrimPrefix(invalid.Message, invalid.Field+" "))
	}
	stored := written.Fact
	return retainResult{ID: stored.ID, Kind: stored.Kind, Key: stored.Key, Text: stored.Text, Redacted: stored.Redacted(), AlreadyKnown: written.Repeated}, err
}

// sourcesOf returns the user's message as a fact's source, or nothing outside a turn.
func sourcesOf(t domain.TurnRef) []fact.SourceMessage {
	if t.MessageID == "" {
		return nil
	}
	return []fact.SourceMessage{{ChatID: t.ChatID, MessageID: t.MessageID, Seq: t.Seq}}
}

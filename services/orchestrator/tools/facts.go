package tools

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/threadkeep/threadkeep/internal/apperr"
	"github.com/threadkeep/threadkeep/internal/gist"
	"github.com/threadkeep/threadkeep/internal/shorten"
	chat "github.com/threadkeep/threadkeep/services/chat/domain"
	fact "github.com/threadkeep/threadkeep/services/fact/domain"
	memory "github.com/threadkeep/threadkeep/services/memory/domain"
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
					"importance": {"type": "number", "minimum": 0, "maximum": 1},
					"relations":  {"type": "array", "items": {
						"type": "object",
						"properties": {"subject": {"type": "string"}, "predicate": {"type": "string"}, "object": {"type": "string"}},
						"required": ["subject", "predicate", "object"],
						"additionalProperties": false
					}}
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
	Relations  []fact.Relation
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
	caller, owner := call.Writer()
	written, err := t.facts.Retain(ctx, caller, fact.RetainInput{Owner: owner, Draft: fact.Draft{
		Statement: fact.Statement{Kind: in.Kind, Key: in.Key, Text: in.Text, Relations: in.Relations}, Importance: in.Importance, Sources: sources,
	}})
	if invalid, ok := errors.AsType[*apperr.Error](err); ok && invalid.Code == apperr.CodeValidation {
		err = apperr.Field("arguments."+invalid.Field, "%s", strings.TrimPrefix(invalid.Message, invalid.Field+" "))
	}
	stored := written.Fact
	if call.Speaker != nil {
		// Whether the speaker had that fact already, and under which key, is their own affair.
		stored.Kind, stored.Key, written.Repeated = cmp.Or(in.Kind, stored.Kind), in.Key, false
	}
	return retainResult{ID: stored.ID, Kind: stored.Kind, Key: stored.Key, Text: stored.Text, Redacted: stored.Redacted(), AlreadyKnown: written.Repeated}, err
}

// sourcesOf returns the user's message as a fact's source, or nothing outside a turn.
func sourcesOf(t domain.TurnRef) []fact.SourceMessage {
	if t.MessageID == "" {
		return nil
	}
	return []fact.SourceMessage{{ChatID: t.ChatID, MessageID: t.MessageID, Seq: t.Seq}}
}

const (
	// forgetWait is how long memory_forget waits for the index to have what was just said.
	forgetWait = 2 * time.Second
	// maxStillHeld bounds the other memories that its result lists.
	maxStillHeld = 10

	logNote       = "The chat log keeps every message, and so do a chat's own history and summary. Deleting the message removes it there."
	stillHeldNote = "Memory still holds the items in stillHeldBy. Forget each one that tells the same. "
	uncheckedNote = "Memory could not be searched for other items that tell the same. Use memory_search. "
)

type forgetResult struct {
	ID        string `json:"id"`
	Forgotten bool   `json:"forgotten"`
	// Removed lists the facts that were deleted and the messages that left memory.
	Removed     []string   `json:"removed"`
	StillHeldBy []Recalled `json:"stillHeldBy"`
	Note        string     `json:"note"`
}

// forget removes a memory, and the messages that say no more than it does. It lists those that may tell it among other things.
func (t factTools) forget(ctx context.Context, call domain.Invocation, in struct{ ID string }) (forgetResult, error) {
	caller, owner := call.Writer()
	gone, err := t.facts.Forget(ctx, caller, fact.ForgetInput{Owner: owner, ID: in.ID, AskedIn: sourcesOf(call.Turn)})
	if err != nil {
		return forgetResult{}, err
	}
	result := forgetResult{ID: in.ID, Forgotten: true, Removed: append([]string{}, gone.IDs...), StillHeldBy: []Recalled{}, Note: logNote}
	terms := gist.TermsOf(gone.Text)
	if len(terms) == 0 {
		return result, nil
	}
	found, err := t.memory.Search(ctx, call.Caller, memory.SearchInput{
		AgentID: call.Owner.AgentID, UserID: call.Owner.UserID, Query: shorten.Start(gone.Text, memory.MaxQueryLength),
		Limit: memory.MaxLimit, Wait: new(forgetWait),
	})
	if err != nil || found.Fresh != nil && !*found.Fresh {
		result.Note = uncheckedNote + result.Note
	}
	for _, hit := range found.Hits {
		said := gist.TermsOf(hit.Text)
		if said.Shared(terms) == 0 || slices.Contains(result.Removed, hit.ID) {
			continue
		}
		if hit.Kind == memory.KindMessage && !hit.Truncated && onlyRepeats(said, terms, hit.Role) {
			if more, err := t.facts.Forget(ctx, caller, fact.ForgetInput{Owner: owner, ID: hit.ID}); err == nil {
				result.Removed = append(result.Removed, more.IDs...)
				continue
			}
		}
		result.StillHeldBy = append(result.StillHeldBy, recalled(hit.Item, hit.Truncated))
	}
	result.StillHeldBy = slices.DeleteFunc(result.StillHeldBy, func(held Recalled) bool { return slices.Contains(result.Removed, held.ID) })
	if result.StillHeldBy = result.StillHeldBy[:min(len(result.StillHeldBy), maxStillHeld)]; len(result.StillHeldBy) > 0 {
		result.Note = stillHeldNote + result.Note
	}
	report(call, result.StillHeldBy...)
	return result, nil
}

// onlyRepeats reports whether a message has most of a memory's terms and no others. A reply may add a few words around them.
func onlyRepeats(said, terms gist.Terms, role string) bool {
	const framingTerms = 3
	own := len(said.Without(terms))
	return said.Shared(terms)*2 > len(terms) && (own == 0 || role == string(chat.RoleAssistant) && own <= framingTerms)
}

package dtos

import (
	"slices"
	"time"

	"github.com/threadkeep/threadkeep/services/memory/domain"
)

// ContextRequest asks for the memory block of a prompt.
type ContextRequest struct {
	AgentID      string           `json:"agentId,omitempty" minLength:"1" maxLength:"256" doc:"Required unless the key is bound to an agent."`
	UserID       string           `json:"userId,omitempty" minLength:"1" maxLength:"256" doc:"The user \"default\" if omitted."`
	Query        string           `json:"query,omitempty" maxLength:"16000" doc:"Usually the user's message. Without it the block holds only pinned facts, directives and open decisions."`
	Scope        string           `json:"scope,omitempty" enum:"user,agent,peer" default:"user" doc:"As for a search. Pinned facts and directives stay those of this agent and user."`
	MinRelevance *float64         `json:"minRelevance,omitempty" minimum:"0" maximum:"1" doc:"Replaces the floor below which nothing is recalled. 0 fills the block."`
	MaxTokens    *int             `json:"maxTokens,omitempty" minimum:"0" maximum:"100000" doc:"Bounds the part that is not pinned. MEMORY_INJECTION_TOKENS if omitted."`
	Exclude      *SearchExclusion `json:"exclude,omitempty" doc:"What is already in the caller's prompt."`
	Now          time.Time        `json:"now,omitzero" required:"false" doc:"The time that \"last week\" is relative to. Its offset is the time zone of the block's dates."`
	WaitMs       *int             `json:"waitMs,omitempty" minimum:"0" maximum:"30000" doc:"Wait up to this long until earlier writes in the scope are in the index."`
}

// ToDomain returns the request as the service takes it.
func (r ContextRequest) ToDomain(defaultTokens int) domain.ContextInput {
	in := domain.ContextInput{
		AgentID: r.AgentID, UserID: r.UserID, Query: r.Query, MaxTokens: defaultTokens,
		Exclude: r.Exclude.ToDomain(), Now: r.Now, Wait: ToWait(r.WaitMs), Scope: domain.SearchScope(r.Scope), MinRelevance: r.MinRelevance,
	}
	if r.MaxTokens != nil {
		in.MaxTokens = *r.MaxTokens
	}
	return in
}

// MemoryContext is text to put in a prompt, and where it came from.
type MemoryContext struct {
	Text         string               `json:"text" doc:"Empty if there is nothing to recall."`
	Tokens       int                  `json:"tokens" doc:"An estimate for the whole text, pinned facts included."`
	PinnedTokens int                  `json:"pinnedTokens"`
	Sources      []ContextSource      `json:"sources" nullable:"false" doc:"One for each line, in order."`
	Degraded     []domain.Degradation `json:"degraded" nullable:"false" doc:"As for a search; search if the index did not answer; directives if some directives or open decisions did not fit."`
	Fresh        *bool                `json:"fresh,omitempty" doc:"Present with waitMs and a query: whether every earlier change was in the index."`
}

// ContextSource is a message or a fact in a memory block.
type ContextSource struct {
	Kind domain.Kind `json:"kind" enum:"message,fact,document"`
	ID   string      `json:"id"`
}

// FromContext returns the reply of the context route.
func FromContext(result domain.ContextResult) MemoryContext {
	sources := []ContextSource{}
	for _, source := range result.Sources {
		// Several passages may be of one document.
		if named := (ContextSource{Kind: source.Kind, ID: source.ID}); !slices.Contains(sources, named) {
			sources = append(sources, named)
		}
	}
	return MemoryContext{
		Text: result.Text, Tokens: result.Tokens, PinnedTokens: result.PinnedTokens,
		Sources: sources, Degraded: FromDegraded(result.Degraded), Fresh: result.Fresh,
	}
}

// Package dtos holds the wire shapes of the memory routes.
package dtos

import (
	"encoding/json"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/threadkeep/threadkeep/services/memory/domain"
	"github.com/threadkeep/threadkeep/services/memory/domain/rank"
)

// SearchRequest asks what memory holds on a subject.
type SearchRequest struct {
	AgentID      string           `json:"agentId,omitempty" minLength:"1" maxLength:"256" doc:"Required unless the key is bound to an agent or scope is peer."`
	UserID       string           `json:"userId,omitempty" minLength:"1" maxLength:"256" doc:"The user \"default\" if omitted."`
	Query        string           `json:"query,omitempty" minLength:"1" maxLength:"16000" doc:"Without it the newest come first."`
	Scope        string           `json:"scope,omitempty" enum:"user,agent,peer" default:"user" doc:"This agent and user, this agent with all its users, or this user with every agent."`
	Limit        int              `json:"limit,omitempty" minimum:"1" maximum:"50" default:"10"`
	Offset       int              `json:"offset,omitempty" minimum:"0" maximum:"199" doc:"Hits to skip. With the limit, at most 200."`
	MinRelevance float64          `json:"minRelevance,omitempty" minimum:"0" maximum:"1" doc:"Only hits of at least this relevance."`
	Metadata     MessageMetadata  `json:"metadata,omitzero" required:"false" doc:"Only documents and messages that have, themselves or on their chat, each of these keys with its value or one of its list of values."`
	Kinds        []domain.Kind    `json:"kinds,omitempty" enum:"message,fact,event,document" maxItems:"16" doc:"All but events if omitted."`
	ChatID       string           `json:"chatId,omitempty" minLength:"1" maxLength:"256" doc:"Only messages of this chat."`
	Role         string           `json:"role,omitempty" enum:"user,assistant,system,tool" doc:"Only messages with this role."`
	After        time.Time        `json:"after,omitzero" required:"false" doc:"Only what was created at or after this time."`
	Before       time.Time        `json:"before,omitzero" required:"false" doc:"Only what was created before this time."`
	Exclude      *SearchExclusion `json:"exclude,omitempty" doc:"What is already in the caller's prompt."`
	Now          time.Time        `json:"now,omitzero" required:"false" doc:"The time that \"last week\" is relative to. Its offset is the user's time zone."`
	Context      int              `json:"context,omitempty" minimum:"0" maximum:"5" doc:"Neighbouring messages to attach on each side of a hit."`
	WaitMs       *int             `json:"waitMs,omitempty" minimum:"0" maximum:"30000" doc:"Wait up to this long until earlier writes and deletes in the scope are in the index."`
	Disable      []rank.Signal    `json:"disable,omitempty" enum:"keyword,vector,neighbours,chat,speaker,date,form,diversity,rerank" maxItems:"16" doc:"Ranking signals to leave out, to measure what each one earns."`
}

// MessageMetadata is a JSON object of the caller's own.
type MessageMetadata struct{ json.RawMessage }

// Schema implements huma.SchemaProvider.
func (MessageMetadata) Schema(huma.Registry) *huma.Schema {
	return &huma.Schema{Type: huma.TypeObject, AdditionalProperties: true}
}

// SearchExclusion is a chat, or its end, that a search leaves out.
type SearchExclusion struct {
	ChatID  string `json:"chatId" minLength:"1" maxLength:"256"`
	FromSeq int64  `json:"fromSeq,omitempty" minimum:"0" doc:"The first message left out. The whole chat is if this is omitted."`
}

// ToDomain returns the exclusion, which is zero for nil.
func (e *SearchExclusion) ToDomain() domain.Exclusion {
	if e == nil {
		return domain.Exclusion{}
	}
	return domain.Exclusion(*e)
}

// ToWait converts a waitMs field, keeping the difference between zero and absent.
func ToWait(milliseconds *int) *time.Duration {
	if milliseconds == nil {
		return nil
	}
	return new(time.Duration(*milliseconds) * time.Millisecond)
}

// ToDomain returns the request as the service takes it.
func (r SearchRequest) ToDomain() domain.SearchInput {
	return domain.SearchInput{
		AgentID: r.AgentID, UserID: r.UserID, Query: r.Query, Scope: domain.SearchScope(r.Scope), Limit: r.Limit,
		Filter: domain.Filter{Kinds: r.Kinds, ChatID: r.ChatID, Role: r.Role, After: r.After, Before: r.Before, Exclude: r.Exclude.ToDomain()},
		Now:    r.Now, Context: r.Context, Wait: ToWait(r.WaitMs), Disable: r.Disable,
		Offset: r.Offset, MinRelevance: r.MinRelevance, Metadata: r.Metadata.RawMessage,
	}
}

// SearchResult holds the hits, best first.
type SearchResult struct {
	Hits     []SearchHit          `json:"hits" nullable:"false"`
	Degraded []domain.Degradation `json:"degraded" nullable:"false" doc:"What was unavailable: vector, rerank, context, or index while it is being rebuilt."`
	Fresh    *bool                `json:"fresh,omitempty" doc:"Present with waitMs: whether every earlier change was in the index."`
}

// SearchHit is a recalled message or fact, scrubbed of credentials.
type SearchHit struct {
	Kind       domain.Kind     `json:"kind" enum:"message,fact,event,document"`
	ID         string          `json:"id"`
	AgentID    string          `json:"agentId,omitempty"`
	UserID     string          `json:"userId,omitempty"`
	Bank       string          `json:"bank,omitempty" enum:"own,agent,user,tenant" doc:"A fact's or a document's."`
	Key        string          `json:"key,omitempty" doc:"A fact's."`
	ChatID     string          `json:"chatId,omitempty"`
	ChatTitle  string          `json:"chatTitle,omitempty"`
	Metadata   MessageMetadata `json:"metadata,omitzero" required:"false" doc:"The message's or the document's own."`
	DocumentID string          `json:"documentId,omitempty"`
	FileID     string          `json:"fileId,omitempty" doc:"The upload that the document was made from."`
	Title      string          `json:"title,omitempty" doc:"The document's."`
	Lines      *domain.Lines   `json:"lines,omitempty" doc:"Where the text is in the document, counted from 1."`
	Page       int             `json:"page,omitempty" doc:"Where the text is in a PDF, counted from 1."`
	Seq        int64           `json:"seq,omitempty"`
	ExternalID string          `json:"externalId,omitempty"`
	Role       string          `json:"role,omitempty"`
	Name       string          `json:"name,omitempty"`
	Text       string          `json:"text"`
	Truncated  bool            `json:"truncated" doc:"The text is the best passage of a longer message."`
	Score      float64         `json:"score" doc:"Comparable only within one reply."`
	Relevance  float64         `json:"relevance" minimum:"0" maximum:"1" doc:"How well the hit matches the query. Comparable between searches."`
	CreatedAt  time.Time       `json:"createdAt"`
	Context    []HitNeighbour  `json:"context,omitempty" doc:"The messages around the hit, in order of seq."`
}

// HitNeighbour is a message near a hit.
type HitNeighbour struct {
	ID         string    `json:"id"`
	Seq        int64     `json:"seq"`
	ExternalID string    `json:"externalId,omitempty"`
	Role       string    `json:"role"`
	Name       string    `json:"name,omitempty"`
	Text       string    `json:"text"`
	Truncated  bool      `json:"truncated" doc:"The text is the start of a longer message."`
	CreatedAt  time.Time `json:"createdAt"`
}

// FromSearchResult returns the reply to a search.
func FromSearchResult(result domain.SearchResult) SearchResult {
	hits := make([]SearchHit, len(result.Hits))
	for i, hit := range result.Hits {
		hits[i] = SearchHit{
			Kind: hit.Kind, ID: hit.ID, ChatID: hit.ChatID, Seq: hit.Seq, ExternalID: hit.ExternalID, Role: hit.Role, Name: hit.Name,
			Text: hit.Text, Truncated: hit.Truncated, Score: hit.Score, CreatedAt: hit.CreatedAt.UTC(), Relevance: hit.Relevance,
			AgentID: hit.AgentID, UserID: hit.UserID, Bank: hit.Bank, Key: hit.Key, ChatTitle: hit.ChatTitle, Metadata: MessageMetadata{RawMessage: hit.Metadata},
			DocumentID: hit.DocumentID, FileID: hit.FileID, Title: hit.Title, Lines: hit.Lines, Page: hit.Page,
		}
		for _, near := range hit.Context {
			hits[i].Context = append(hits[i].Context, HitNeighbour{
				ID: near.ID, Seq: near.Seq, ExternalID: near.ExternalID, Role: near.Role, Name: near.Name,
				Text: near.Text, Truncated: near.Truncated, CreatedAt: near.CreatedAt.UTC(),
			})
		}
	}
	return SearchResult{Hits: hits, Degraded: FromDegraded(result.Degraded), Fresh: result.Fresh}
}

// FromDegraded returns a degraded list, which is never null on the wire.
func FromDegraded(degraded []domain.Degradation) []domain.Degradation {
	return append([]domain.Degradation{}, degraded...)
}

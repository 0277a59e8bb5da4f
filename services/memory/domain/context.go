package domain

import (
	_ "embed"
	"regexp"
	"strings"
	"time"
)

// MaxContextTokens is the largest budget of a memory block.
const MaxContextTokens = 100_000

// What a memory block's degraded list can hold, besides the values of a search.
const (
	// DegradedSearch means that the index did not answer, so the block holds nothing for the query.
	DegradedSearch Degradation = "search"
	// DegradedPinned means that some pinned facts did not fit ContextInput.Room.
	DegradedPinned Degradation = "pinned"
	// DegradedDirectives means that some directives or open decisions did not fit the budget.
	DegradedDirectives Degradation = "directives"
)

// ContextInput asks for the memory block of a prompt.
type ContextInput struct {
	AgentID string `json:"agentId"`
	UserID  string `json:"userId"`
	// Scope widens the search. Pinned facts and directives stay those of the agent and the user.
	Scope SearchScope `json:"scope,omitempty"`
	// MinRelevance replaces the block's own floor.
	MinRelevance *float64 `json:"minRelevance,omitempty"`
	// Query may be blank. Only its first MaxQueryLength characters are used.
	Query string `json:"query"`
	// MaxTokens bounds the part that is not pinned. Zero asks for pinned facts alone.
	MaxTokens int `json:"maxTokens"`
	// Room, if set, bounds the whole block, pinned facts included.
	Room    *int      `json:"room,omitempty"`
	Exclude Exclusion `json:"exclude,omitzero"`
	// Shown holds the ids of the messages, facts, documents and files that the prompt has in full, and that would only be repeated.
	Shown []string       `json:"shown,omitempty"`
	Now   time.Time      `json:"now,omitzero"`
	Wait  *time.Duration `json:"wait,omitempty"`
}

// ContextResult is a memory block.
type ContextResult struct {
	// Text is ready for a prompt, and empty if there is nothing to recall.
	Text string `json:"text"`
	// Tokens is the cost of Text, and PinnedTokens that of a block with the pinned facts alone.
	Tokens       int             `json:"tokens"`
	PinnedTokens int             `json:"pinnedTokens"`
	Sources      []ContextSource `json:"sources"`
	Degraded     []Degradation   `json:"degraded"`
	// Fresh answers ContextInput.Wait, and is nil if no search was made.
	Fresh *bool `json:"fresh,omitempty"`
}

// ContextSource is a message, a fact or a document in a memory block.
type ContextSource struct {
	Kind Kind   `json:"kind"`
	ID   string `json:"id"`
	// ChatID and Seq are a message's.
	ChatID string `json:"chatId,omitempty"`
	Seq    int64  `json:"seq,omitempty"`
	// Lines or Page is a document's.
	Lines Lines `json:"lines,omitzero"`
	Page  int   `json:"page,omitempty"`
}

// tagStart matches what could close this block, or one around it, or open another.
var tagStart = regexp.MustCompile(`(?i)[<＜]([\s\p{Cf}]*(?:[/／]|memory))`)

// PromptLine makes recalled text safe to quote as one line of a tagged part of a prompt.
func PromptLine(text string) string {
	return Defuse(strings.Join(strings.Fields(text), " "))
}

// Defuse keeps text from closing a tagged part of a prompt, or opening one.
func Defuse(text string) string { return tagStart.ReplaceAllString(text, "&lt;$1") }

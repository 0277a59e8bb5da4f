package client

import (
	"context"
	"encoding/json"
	"time"
)

// A SearchScope says whose chats a search covers.
type SearchScope string

// The scopes of a search.
const (
	// ScopeUser, the default, is this agent's chats with this user.
	ScopeUser SearchScope = "user"
	// ScopeAgent is this agent's chats with all its users.
	ScopeAgent SearchScope = "agent"
	// ScopePeer is this user's chats with every agent.
	ScopePeer SearchScope = "peer"
)

// A HitKind says what was recalled.
type HitKind string

// The kinds of hit.
const (
	HitMessage HitKind = "message"
	HitFact    HitKind = "fact"
	// HitEvent is found only by a search that names it in Kinds.
	HitEvent HitKind = "event"
	// HitDocument is a section of a document, or of a file in a chat.
	HitDocument HitKind = "document"
)

// An Exclusion names what is already in the caller's prompt: a chat, or its messages from FromSeq on.
type Exclusion struct {
	ChatID  string `json:"chatId"`
	FromSeq int64  `json:"fromSeq,omitempty"`
}

// A SearchRequest asks what memory holds on a subject.
type SearchRequest struct {
	AgentID string `json:"agentId,omitempty"`
	UserID  string `json:"userId,omitempty"`
	// Query may be empty, to browse: the newest then come first.
	Query string      `json:"query,omitempty"`
	Scope SearchScope `json:"scope,omitempty"`
	// Limit is 10 by default and 50 at most.
	Limit int `json:"limit,omitempty"`
	// Offset skips hits. With Limit it is 200 at most.
	Offset       int     `json:"offset,omitempty"`
	MinRelevance float64 `json:"minRelevance,omitempty"`
	// Metadata is a JSON object. A message or its chat must have each key, with the value or one of the list of values.
	Metadata json.RawMessage `json:"metadata,omitempty"`
	Kinds    []HitKind       `json:"kinds,omitempty"`
	ChatID   string          `json:"chatId,omitempty"`
	Role     Role            `json:"role,omitempty"`
	After    time.Time       `json:"after,omitzero"`
	Before   time.Time       `json:"before,omitzero"`
	Exclude  Exclusion       `json:"exclude,omitzero"`
	// Now is the time that "last week" is relative to. Its offset is the user's time zone.
	Now time.Time `json:"now,omitzero"`
	// Context is how many neighbouring messages to attach on each side, up to 5.
	Context int `json:"context,omitempty"`
	// WaitMs waits, 30,000 at most, until earlier writes in this scope are in the index.
	WaitMs int `json:"waitMs,omitempty"`
	// Disable names ranking signals to leave out, such as "vector", to measure what each one earns.
	Disable []string `json:"disable,omitempty"`
}

// A SearchResult holds hits, the best first.
type SearchResult struct {
	Hits []Hit `json:"hits"`
	// Degraded lists what was unavailable, such as "vector".
	Degraded []string `json:"degraded"`
	// Fresh reports that the wait asked for with WaitMs ended with everything indexed.
	Fresh bool `json:"fresh,omitempty"`
}

// A Hit is a recalled message or fact, scrubbed of credentials.
type Hit struct {
	Kind       HitKind `json:"kind"`
	ID         string  `json:"id"`
	ChatID     string  `json:"chatId,omitempty"`
	Seq        int64   `json:"seq,omitempty"`
	ExternalID string  `json:"externalId,omitempty"`
	Role       Role    `json:"role,omitempty"`
	Name       string  `json:"name,omitempty"`
	Text       string  `json:"text"`
	// Truncated reports that Text is the best passage of a longer message.
	Truncated bool        `json:"truncated"`
	Score     float64     `json:"score"`
	CreatedAt time.Time   `json:"createdAt"`
	Context   []Neighbour `json:"context,omitempty"`
	// Relevance is from 0 to 1. Unlike Score it is comparable between searches.
	Relevance float64 `json:"relevance"`
	AgentID   string  `json:"agentId,omitempty"`
	UserID    string  `json:"userId,omitempty"`
	// Bank and Key are a fact's, and ChatTitle and Metadata a message's.
	Bank      Bank            `json:"bank,omitempty"`
	Key       string          `json:"key,omitempty"`
	ChatTitle string          `json:"chatTitle,omitempty"`
	Metadata  json.RawMessage `json:"metadata,omitempty"`
	// A document's hit has these, with Lines or a Page, and its Bank, ExternalID and Metadata.
	DocumentID string `json:"documentId,omitempty"`
	FileID     string `json:"fileId,omitempty"`
	Title      string `json:"title,omitempty"`
	Lines      Lines  `json:"lines,omitzero"`
	Page       int    `json:"page,omitempty"`
}

// A Neighbour is a message near a hit.
type Neighbour struct {
	ID         string    `json:"id"`
	Seq        int64     `json:"seq"`
	ExternalID string    `json:"externalId,omitempty"`
	Role       Role      `json:"role"`
	Name       string    `json:"name,omitempty"`
	Text       string    `json:"text"`
	Truncated  bool      `json:"truncated"`
	CreatedAt  time.Time `json:"createdAt"`
}

// Search finds messages, facts and documents by meaning and by keyword.
func (c *Client) Search(ctx context.Context, search SearchRequest) (SearchResult, error) {
	return call[SearchResult](ctx, c, post("/v1/memory/search", search))
}

// A ContextRequest asks for the memory block of a prompt.
type ContextRequest struct {
	AgentID string      `json:"agentId,omitempty"`
	UserID  string      `json:"userId,omitempty"`
	Query   string      `json:"query,omitempty"`
	Scope   SearchScope `json:"scope,omitempty"`
	// MinRelevance replaces the floor below which nothing is recalled. new(0.0) fills the block.
	MinRelevance *float64 `json:"minRelevance,omitempty"`
	// MaxTokens bounds the part that is not pinned. new(0) asks for pinned facts alone.
	MaxTokens *int      `json:"maxTokens,omitempty"`
	Exclude   Exclusion `json:"exclude,omitzero"`
	Now       time.Time `json:"now,omitzero"`
	WaitMs    int       `json:"waitMs,omitempty"`
}

// A MemoryContext is text to put in a prompt, and where it came from.
type MemoryContext struct {
	Text         string          `json:"text"`
	Tokens       int             `json:"tokens"`
	PinnedTokens int             `json:"pinnedTokens"`
	Sources      []ContextSource `json:"sources"`
	Degraded     []string        `json:"degraded"`
	// Fresh answers WaitMs, and is nil without it.
	Fresh *bool `json:"fresh,omitempty"`
}

// A ContextSource is a message or fact in a [MemoryContext].
type ContextSource struct {
	Kind HitKind `json:"kind"`
	ID   string  `json:"id"`
}

// MemoryContext returns the memory block that a turn would inject, for callers with their own model loop.
func (c *Client) MemoryContext(ctx context.Context, want ContextRequest) (MemoryContext, error) {
	return call[MemoryContext](ctx, c, post("/v1/memory/context", want))
}

// MemoryStatus is the state of the index that serves searches.
type MemoryStatus struct {
	IndexProgress
	// Active reports that the index is complete.
	Active bool `json:"active"`
	// Writable reports that a worker is running.
	Writable   bool        `json:"writable"`
	Searchable bool        `json:"searchable"`
	Degraded   []string    `json:"degraded"`
	Banks      []BankCount `json:"banks"`
	Entities   int64       `json:"entities"`
	Relations  int64       `json:"relations"`
	Documents  int64       `json:"documents"`
	// PendingMessages estimates those that the index has yet to read or to embed.
	PendingMessages int64 `json:"pendingMessages"`
	// LastFailedExtraction is the latest failure in a chat that has not been read for facts since, if any.
	LastFailedExtraction *FailedExtraction `json:"lastFailedExtraction,omitempty"`
	// Rebuild is the index that is being filled to replace this one, if any.
	Rebuild *IndexProgress `json:"rebuild,omitempty"`
}

// A FailedExtraction says why a chat was not read for facts.
type FailedExtraction struct {
	ChatID  string    `json:"chatId"`
	Failure string    `json:"failure"`
	At      time.Time `json:"at"`
}

// A BankCount counts the active facts in the banks of one sort.
type BankCount struct {
	Bank         Bank      `json:"bank"`
	Facts        int64     `json:"facts"`
	LatestFactAt time.Time `json:"latestFactAt,omitzero"`
}

// IndexProgress says what an index holds, and what it has yet to take in.
type IndexProgress struct {
	Backend  string `json:"backend"`
	Model    string `json:"model"`
	Messages int64  `json:"messages"`
	Facts    int64  `json:"facts"`
	// Pending counts the chats and banks with changes to index, Failed among them.
	Pending              int64     `json:"pending"`
	Failed               int64     `json:"failed"`
	OldestPendingSeconds float64   `json:"oldestPendingSeconds"`
	LastIndexedAt        time.Time `json:"lastIndexedAt,omitzero"`
}

// MemoryStatus reports on the index. The zero Owner covers all that the key reaches.
func (c *Client) MemoryStatus(ctx context.Context, of Owner) (MemoryStatus, error) {
	return call[MemoryStatus](ctx, c, get("/v1/memory/status", of.query()))
}

// ClearMemory forgets one user's messages so far and their own facts. The chats and shared banks stay.
func (c *Client) ClearMemory(ctx context.Context, of Owner) error {
	return c.exec(ctx, post("/v1/memory/clear", of))
}

// A Tool is a brain tool, described for a model.
type Tool struct {
	Name        string `json:"name"`
	Description string `json:"description"`
	// InputSchema is the JSON Schema of the tool's arguments.
	InputSchema json.RawMessage `json:"inputSchema"`
	// ReadOnly reports that the tool changes nothing.
	ReadOnly bool `json:"readOnly"`
}

// A ToolCall passes on a model's arguments. The caller, never the model, says whose memory is meant.
type ToolCall struct {
	AgentID   string          `json:"agentId,omitempty"`
	UserID    string          `json:"userId,omitempty"`
	Arguments json.RawMessage `json:"arguments"`
	// Now is the time that "last week" is relative to. Its offset is the user's time zone.
	Now time.Time `json:"now,omitzero"`
}

// Tools returns the brain tools, for an orchestrator of the caller's own.
func (c *Client) Tools(ctx context.Context) ([]Tool, error) {
	tools, err := call[Page[Tool]](ctx, c, get("/v1/tools", nil))
	return tools.Items, err
}

// CallTool runs a brain tool and returns its result, ready to hand to the model.
func (c *Client) CallTool(ctx context.Context, name string, toolCall ToolCall) (json.RawMessage, error) {
	return call[json.RawMessage](ctx, c, post("/v1/tools/{}", toolCall, name))
}

package domain

import (
	"slices"
	"time"

	chat "github.com/threadkeep/threadkeep/services/chat/domain"
	"github.com/threadkeep/threadkeep/services/memory/domain/rank"
)

// Query is a search as a gateway sees it: checked, scoped and with its defaults filled in.
type Query struct {
	// Text is scrubbed, and may hold only stop words or punctuation. Without it a search browses: the newest items come first.
	Text string
	// Limit may be up to MaxDepth. Raising it leaves the first hits as they were.
	Limit int
	// MinRelevance leaves out the hits below it.
	MinRelevance float64
	// Now anchors relative dates in Text. Its location is the user's time zone.
	Now    time.Time
	Filter Filter
	Tags   TagFilter
	Hidden Hidden
	// Disable lists the signals that ranking leaves out. A backend that ranks by itself ignores it.
	Disable []rank.Signal
}

// Filter narrows a search. A zero field lets everything through.
type Filter struct {
	// Kinds is every kind but events if it is empty.
	Kinds []Kind `json:"kinds,omitempty"`
	// ChatID and Role leave out every fact, since a fact has neither.
	ChatID string `json:"chatId,omitempty"`
	Role   string `json:"role,omitempty"`
	// After is inclusive and Before is exclusive.
	After   time.Time `json:"after,omitzero"`
	Before  time.Time `json:"before,omitzero"`
	Exclude Exclusion `json:"exclude,omitzero"`
}

// Exclusion is the end of a chat that is already in the caller's prompt.
type Exclusion struct {
	ChatID string `json:"chatId"`
	// FromSeq is the first message left out; zero leaves out the whole chat.
	FromSeq int64 `json:"fromSeq,omitempty"`
}

// AdmitsKind reports whether items of a kind may pass the filter.
func (f Filter) AdmitsKind(kind Kind) bool {
	return len(f.Kinds) == 0 && kind != KindEvent || slices.Contains(f.Kinds, kind)
}

// Admits reports whether the item passes the filter.
func (f Filter) Admits(item Item) bool {
	return f.AdmitsKind(item.Kind) &&
		(f.ChatID == "" || f.ChatID == item.ChatID) &&
		(f.Role == "" || f.Role == item.Role) &&
		(f.After.IsZero() || !item.CreatedAt.Before(f.After)) &&
		(f.Before.IsZero() || item.CreatedAt.Before(f.Before)) &&
		(f.Exclude.ChatID == "" || f.Exclude.ChatID != item.ChatID || item.Seq < f.Exclude.FromSeq)
}

// Hidden is what the chat store has deleted and the index may still hold. It is nearly always empty.
type Hidden struct {
	// Sources and Items hold ids.
	Sources []string
	Items   []string
}

// Hides reports whether an item of the given source must not be recalled.
func (h Hidden) Hides(sourceID string, item Item) bool {
	return slices.Contains(h.Sources, sourceID) || slices.Contains(h.Items, item.ID)
}

// Hit is an item that matched. For a long one, Text is the best passage.
type Hit struct {
	Item
	Truncated bool    `json:"truncated"`
	Score     float64 `json:"score"`
	// Relevance is from 0 to 1, and comparable between searches. It is 1 where nothing measures it.
	Relevance float64 `json:"relevance"`
	// Repeats holds the ids of better hits that this reply only says again. A backend need not know.
	Repeats []string `json:"-"`
	// Context holds the neighbouring messages in order of seq. The service fills it, not a gateway.
	Context []Neighbour `json:"context,omitempty"`

	// The service fills these too. A shared bank lacks an agent or a user.
	AgentID   string `json:"agentId,omitempty"`
	UserID    string `json:"userId,omitempty"`
	ChatTitle string `json:"chatTitle,omitempty"`
	Bank      string `json:"bank,omitempty"`
	Key       string `json:"key,omitempty"`
	Place
}

// Place says where in a document a hit is. It has Lines or a Page.
type Place struct {
	DocumentID string `json:"documentId,omitempty"`
	// FileID is set if the document was made from an upload.
	FileID string `json:"fileId,omitempty"`
	Title  string `json:"title,omitempty"`
	Lines  *Lines `json:"lines,omitempty"`
	Page   int    `json:"page,omitempty"`
}

// Lines is a range of a document's lines, counted from 1.
type Lines struct {
	From int `json:"from"`
	To   int `json:"to"`
}

// Neighbour is a message, or part of one, read from the chat store.
type Neighbour struct {
	Item
	Truncated bool `json:"truncated"`
}

// Degradation names a part of search that was unavailable.
type Degradation string

// What a reply's degraded list can hold.
const (
	DegradedVector  Degradation = "vector"
	DegradedRerank  Degradation = "rerank"
	DegradedContext Degradation = "context"
	// DegradedIndex means that the index is being rebuilt and does not hold everything yet.
	DegradedIndex Degradation = "index"
)

// Matches is a gateway's answer to a query.
type Matches struct {
	Hits     []Hit
	Degraded []Degradation
	// NoFacts is set if the backend knows that the scope has none.
	NoFacts bool
}

// Counts is how much of a scope is indexed.
type Counts struct {
	Messages int64
	Facts    int64
	// Unembedded counts the items from the first that lacks a vector on.
	Unembedded int64
	// LastIndexedAt is zero if nothing in the scope has been indexed.
	LastIndexedAt time.Time
}

// IsReply reports whether an assistant wrote the hit.
func (h Hit) IsReply() bool { return h.Role == string(chat.RoleAssistant) }

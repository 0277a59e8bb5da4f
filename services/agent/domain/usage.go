package domain

import (
	"context"
	"time"

	access "github.com/threadkeep/threadkeep/services/access/domain"
)

// Counts is what some work cost. InputTokens includes the two cache counts.
type Counts struct {
	Turns            int64
	InputTokens      int64
	OutputTokens     int64
	CacheReadTokens  int64
	CacheWriteTokens int64
}

// Charge adds to today's usage of an agent and a user.
type Charge struct {
	// ID is made up by the sender, and makes the charge safe to send again.
	ID    string
	Owner access.Owner
	// ChatID is empty for work outside a chat.
	ChatID string
	Model  string
	Counts Counts
	// Age is how long ago the work began. If its owner was erased since, the charge is dropped.
	Age time.Duration
}

// Group is the part of the usage that one row sums up. A field that was not grouped by is empty.
type Group struct {
	// Day is a UTC date, as YYYY-MM-DD.
	Day     string `json:"d"`
	AgentID string `json:"a"`
	UserID  string `json:"u"`
	Model   string `json:"m"`
}

// Usage is one row of a report.
type Usage struct {
	Group
	Counts
}

// UsageQuery selects usage, and says how to sum it up.
type UsageQuery struct {
	Filter access.Filter
	// From and To are the first and the last day. A zero one sets no bound.
	From, To                        time.Time
	ByDay, ByAgent, ByUser, ByModel bool
	After                           *Group
	Limit                           int
}

// UsagePage is a page of a report. Next is nil at the end.
type UsagePage struct {
	Rows []Usage
	Next *Group
}

// IUsageGateway stores usage by day, agent, user and model.
type IUsageGateway interface {
	Charge(ctx context.Context, tenant access.Tenant, charge Charge) error
	// Report returns rows in the order of their groups.
	Report(ctx context.Context, tenant access.Tenant, query UsageQuery) ([]Usage, error)
}

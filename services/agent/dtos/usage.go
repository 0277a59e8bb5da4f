package dtos

import (
	"slices"
	"strings"
	"time"

	"github.com/threadkeep/threadkeep/internal/apperr"
	"github.com/threadkeep/threadkeep/internal/httpapi"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	"github.com/threadkeep/threadkeep/services/agent/domain"
)

// GetUsage selects usage, and says how to sum it up.
type GetUsage struct {
	httpapi.PageQuery

	AgentID string    `query:"agentId" minLength:"1" maxLength:"256"`
	UserID  string    `query:"userId" minLength:"1" maxLength:"256"`
	From    time.Time `query:"from" timeFormat:"2006-01-02" doc:"The first day, in UTC."`
	To      time.Time `query:"to" timeFormat:"2006-01-02" doc:"The last day, in UTC."`
	GroupBy []string  `query:"groupBy,explode" doc:"Any of day, agent, user and model, repeated or separated by commas. Without it, one item holds the total."`
}

// ToDomain maps the request to the domain.
func (g GetUsage) ToDomain() (domain.UsageQuery, error) {
	groups := strings.FieldsFunc(strings.Join(g.GroupBy, ","), func(r rune) bool { return r == ',' })
	if known := []string{"day", "agent", "user", "model"}; slices.ContainsFunc(groups, func(name string) bool { return !slices.Contains(known, name) }) {
		return domain.UsageQuery{}, apperr.Field("groupBy", "must be some of %q", known)
	}
	after, err := httpapi.Position[domain.Group](g.PageQuery)
	by := func(name string) bool { return slices.Contains(groups, name) }
	return domain.UsageQuery{
		Filter: access.Filter{AgentID: g.AgentID, UserID: g.UserID}, From: g.From, To: g.To, After: after, Limit: g.Limit,
		ByDay: by("day"), ByAgent: by("agent"), ByUser: by("user"), ByModel: by("model"),
	}, err
}

// UsageTotal is what one group has used. It has the fields that were grouped by.
type UsageTotal struct {
	Day              string `json:"day,omitempty" format:"date"`
	AgentID          string `json:"agentId,omitempty"`
	UserID           string `json:"userId,omitempty"`
	Model            string `json:"model,omitempty" doc:"provider/model"`
	Turns            int64  `json:"turns"`
	InputTokens      int64  `json:"inputTokens" doc:"Includes the two cache counts."`
	OutputTokens     int64  `json:"outputTokens"`
	CacheReadTokens  int64  `json:"cacheReadTokens"`
	CacheWriteTokens int64  `json:"cacheWriteTokens"`
}

// FromUsage maps a row of a report to the wire.
func FromUsage(u domain.Usage) UsageTotal {
	return UsageTotal{
		Day: u.Day, AgentID: u.AgentID, UserID: u.UserID, Model: u.Model, Turns: u.Turns,
		InputTokens: u.InputTokens, OutputTokens: u.OutputTokens, CacheReadTokens: u.CacheReadTokens, CacheWriteTokens: u.CacheWriteTokens,
	}
}

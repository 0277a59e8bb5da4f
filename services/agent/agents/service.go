// Package agents reads and writes agents' records and usage, within what a key may reach.
package agents

import (
	"cmp"
	"context"

	"github.com/threadkeep/threadkeep/internal/apperr"
	"github.com/threadkeep/threadkeep/internal/cleantext"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	"github.com/threadkeep/threadkeep/services/agent/domain"
)

// Service serves the public routes.
type Service struct {
	agents domain.IAgentGateway
	usage  domain.IUsageGateway
}

// NewService returns a Service.
func NewService(agents domain.IAgentGateway, usage domain.IUsageGateway) *Service {
	return &Service{agents: agents, usage: usage}
}

// Put creates or replaces an agent's record.
func (s *Service) Put(ctx context.Context, caller access.Caller, agent domain.Agent) (domain.Agent, error) {
	agent.ID = cleantext.String(agent.ID)
	if err := checkWriter(caller, agent.ID); err != nil {
		return domain.Agent{}, err
	}
	if err := agent.Validate(); err != nil {
		return domain.Agent{}, err
	}
	return s.agents.Put(ctx, caller.Tenant, agent)
}

// Import stores an exported record, unless the agent has one.
func (s *Service) Import(ctx context.Context, caller access.Caller, agent domain.Agent) (domain.Import, error) {
	if err := cmp.Or(checkWriter(caller, agent.ID), agent.Validate()); err != nil {
		return domain.Import{}, err
	}
	return s.agents.Import(ctx, caller.Tenant, agent)
}

// Delete removes an agent's record. Its chats, facts and usage stay.
func (s *Service) Delete(ctx context.Context, caller access.Caller, id string) error {
	id = cleantext.String(id)
	if err := checkWriter(caller, id); err != nil {
		return err
	}
	found, err := s.agents.Delete(ctx, caller.Tenant, id)
	if err == nil && !found {
		return domain.ErrAgentNotFound
	}
	return err
}

// checkWriter also refuses a trusted key of one user, since a record holds for all of the agent's users.
func checkWriter(caller access.Caller, id string) error {
	if caller.UserID != "" {
		return access.ErrForbidden.Saying("A key that is bound to a user may not change an agent.")
	}
	_, err := caller.Filter(id, "")
	return err
}

// Get returns what the caller may see of an agent's record.
func (s *Service) Get(ctx context.Context, caller access.Caller, id string) (domain.Agent, error) {
	page, err := s.List(ctx, caller, cleantext.String(id), "", 1)
	if err != nil {
		return domain.Agent{}, err
	}
	if id == "" || len(page.Agents) == 0 {
		return domain.Agent{}, domain.ErrAgentNotFound
	}
	return page.Agents[0], nil
}

// List returns the records within the caller's reach that come after an id. If only is set, it names the one agent to list.
func (s *Service) List(ctx context.Context, caller access.Caller, only, after string, limit int) (domain.Page, error) {
	reach, err := caller.Filter(only, "")
	if err != nil {
		return domain.Page{}, err
	}
	found, err := s.agents.List(ctx, caller.Tenant, reach.AgentID, after, limit+1)
	page := domain.Page{Agents: found[:min(len(found), limit)]}
	if len(found) > limit {
		page.Next = &found[limit-1].ID
	}
	if caller.Restricted() {
		for i := range page.Agents {
			agent := &page.Agents[i]
			agent.System, agent.Memory.Instructions, agent.MCPServers = "", "", nil
		}
	}
	return page, err
}

// Usage sums up the usage within the caller's reach.
func (s *Service) Usage(ctx context.Context, caller access.Caller, query domain.UsageQuery) (_ domain.UsagePage, err error) {
	if query.Filter, err = caller.Filter(query.Filter.AgentID, query.Filter.UserID); err != nil {
		return domain.UsagePage{}, err
	}
	if !query.To.IsZero() && query.To.Before(query.From) {
		return domain.UsagePage{}, apperr.Field("to", "must not be before from")
	}
	limit := query.Limit
	query.Limit++
	rows, err := s.usage.Report(ctx, caller.Tenant, query)
	page := domain.UsagePage{Rows: rows[:min(len(rows), limit)]}
	if len(rows) > limit {
		page.Next = &rows[limit-1].Group
	}
	return page, err
}

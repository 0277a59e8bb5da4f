package adminpages

import (
	"github.com/threadkeep/threadkeep/pkg/client"
	"github.com/threadkeep/threadkeep/services/console/site"
)

// countedScopes bounds the pairs of an agent and a user whose messages each refresh adds up.
const countedScopes = 2000

type statusPage struct {
	progress

	Health indexHealth
	// Here is the part that belongs to the agent and user on show.
	Here progress
}

type progress struct {
	client.MemoryStatus

	// Stored counts messages of every kind. It is only a part of them if Uncounted is set.
	Stored    int64
	Uncounted bool
}

// All returns the progress of all that the key reaches.
func (p statusPage) All() progress { return p.progress }

func progressOf(r *site.Request, owner client.Owner) (p progress, err error) {
	if p.MemoryStatus, err = r.API.MemoryStatus(r.Ctx(), owner); err != nil {
		return p, err
	}
	counted := 0
	for scope, err := range r.API.Scopes(r.Ctx(), client.ScopeQuery{AgentID: owner.AgentID, UserID: owner.UserID, Limit: site.LongestPage}) {
		if p.Uncounted = counted == countedScopes; err != nil || p.Uncounted {
			return p, err
		}
		p.Stored, counted = p.Stored+scope.Messages, counted+1
	}
	return p, nil
}

// An indexHealth says in plain words how the index is doing.
type indexHealth struct{ Tone, Heading, Detail string }

func showStatus(r *site.Request) error {
	scope, err := r.Scope()
	if err != nil {
		return err
	}
	var page statusPage
	if page.progress, err = progressOf(r, client.Owner{}); err == nil {
		page.Here, err = progressOf(r, client.Owner{AgentID: scope.Agent, UserID: scope.User})
	}
	// An outage is what this page is for, so it is no error page.
	if page.Health = healthOf(page.MemoryStatus); err != nil {
		page = statusPage{Health: indexHealth{"bad", "The index does not answer", r.Explain(err).Detail}}
	}
	return r.Show("status", site.Layout{Title: "Status", Section: "status", Scope: scope, Main: page})
}

func healthOf(status client.MemoryStatus) indexHealth {
	const seeDoctor = " Run threadkeep doctor to find the cause."
	switch {
	case !status.Searchable:
		return indexHealth{"bad", "Search is unavailable", "Messages are still being stored." + seeDoctor}
	case !status.Writable:
		return indexHealth{"bad", "No worker is running", "Messages are still being stored, and will be indexed once a worker starts."}
	case status.Failed > 0:
		return indexHealth{"bad", "Indexing is failing", "Nothing is lost, and the work is being retried." + seeDoctor}
	case len(status.Degraded) > 0:
		return indexHealth{"warn", "Search is degraded", "It answers with what is available." + seeDoctor}
	case status.Rebuild != nil:
		return indexHealth{"busy", "Building a new index", "Searches use the present one until the new one has caught up."}
	case status.Pending > 0:
		return indexHealth{"busy", "Indexing", "The latest changes are on their way into the index."}
	}
	return indexHealth{"good", "Up to date", "Every stored change is in the index."}
}

// RebuildPercent estimates a rebuild's progress from what the serving index holds.
func (p statusPage) RebuildPercent() float64 {
	return min(100, site.Percent(int(p.Rebuild.Messages+p.Rebuild.Facts), int(p.Messages+p.Facts)))
}

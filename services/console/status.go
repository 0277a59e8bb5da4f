package console

import "github.com/threadkeep/threadkeep/pkg/client"

type statusPage struct {
	client.MemoryStatus
	Health indexHealth
	// Here is the part that belongs to the agent and user on show.
	Here client.MemoryStatus
}

// An indexHealth says in plain words how the index is doing.
type indexHealth struct{ Tone, Heading, Detail string }

func showStatus(r *request) error {
	scope, err := r.scope()
	if err != nil {
		return err
	}
	var page statusPage
	if page.MemoryStatus, err = r.api.MemoryStatus(r.ctx(), client.Owner{}); err == nil {
		page.Here, err = r.api.MemoryStatus(r.ctx(), client.Owner{AgentID: scope.Agent, UserID: scope.User})
	}
	// An outage is what this page is for, so it is no error page.
	if page.Health = healthOf(page.MemoryStatus); err != nil {
		page = statusPage{Health: indexHealth{"bad", "The index does not answer", r.explain(err).Detail}}
	}
	return r.show("status", layout{Title: "Status", Section: "status", Scope: scope, Main: page})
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
	return min(100, percent(int(p.Rebuild.Messages+p.Rebuild.Facts), int(p.Messages+p.Facts)))
}

package console

import "github.com/threadkeep/threadkeep/pkg/client"

type statusPage struct {
	client.MemoryStatus
	Verdict verdict
	// Here is the part that belongs to the agent and user on show.
	Here client.MemoryStatus
}

// A verdict says in plain words how the index is doing.
type verdict struct{ Tone, Heading, Detail string }

func showStatus(v *visit) error {
	scope, err := v.scope()
	if err != nil {
		return err
	}
	var page statusPage
	if page.MemoryStatus, err = v.api.MemoryStatus(v.ctx(), client.Owner{}); err == nil {
		page.Here, err = v.api.MemoryStatus(v.ctx(), client.Owner{AgentID: scope.Agent, UserID: scope.User})
	}
	// An outage is what this page is for, so it is no error page.
	if page.Verdict = verdictOn(page.MemoryStatus); err != nil {
		page = statusPage{Verdict: verdict{"bad", "The index does not answer", v.explain(err).Detail}}
	}
	return v.show("status", frame{Title: "Status", Section: "status", Scope: scope, Main: page})
}

func verdictOn(status client.MemoryStatus) verdict {
	const seeDoctor = " Run threadkeep doctor to find the cause."
	switch {
	case !status.Searchable:
		return verdict{"bad", "Search is unavailable", "Messages are still being stored." + seeDoctor}
	case !status.Writable:
		return verdict{"bad", "No worker is running", "Messages are still being stored, and will be indexed once a worker starts."}
	case status.Failed > 0:
		return verdict{"bad", "Indexing is failing", "Nothing is lost, and the work is being retried." + seeDoctor}
	case len(status.Degraded) > 0:
		return verdict{"warn", "Search is degraded", "It answers with what is available." + seeDoctor}
	case status.Rebuild != nil:
		return verdict{"busy", "Building a new index", "Searches use the present one until the new one has caught up."}
	case status.Pending > 0:
		return verdict{"busy", "Indexing", "The latest changes are on their way into the index."}
	}
	return verdict{"good", "Up to date", "Every stored change is in the index."}
}

// RebuildPercent estimates a rebuild's progress from what the serving index holds.
func (p statusPage) RebuildPercent() float64 {
	return min(100, percent(int(p.Rebuild.Messages+p.Rebuild.Facts), int(p.Messages+p.Facts)))
}

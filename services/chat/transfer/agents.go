package transfer

import (
	"cmp"
	"context"
	"encoding/json"

	access "github.com/threadkeep/threadkeep/services/access/domain"
	"github.com/threadkeep/threadkeep/services/chat/domain"
)

const agentBatch = 50

// exportAgents writes the records of the selected agents. They are no part of one user's data.
func (t *Transfer) exportAgents(ctx context.Context, caller access.Caller, query domain.ExportQuery, file *json.Encoder) error {
	if t.agents == nil || query.Filter.UserID != "" || len(query.ExternalIDs) > 0 {
		return nil
	}
	for after := new(""); after != nil; {
		page, err := t.agents.List(ctx, caller, query.Filter.AgentID, *after, agentBatch)
		for i := 0; i < len(page.Agents) && err == nil; i++ {
			err = file.Encode(domain.AgentRecord{Type: domain.RecordAgent, Agent: page.Agents[i]})
		}
		if err != nil {
			return err
		}
		after = page.Next
	}
	return nil
}

func (r *importRun) takeAgent(ctx context.Context, line []byte) error {
	var record domain.AgentRecord
	if err := cmp.Or(r.drain(ctx), decodeRecord(line, &record)); err != nil {
		return err
	}
	switch imported, err := r.transfer.agents.Import(ctx, r.caller, record.Agent); {
	case err != nil:
		return err
	case imported.Stored:
		r.report.Agents.Count(domain.Stored)
	case imported.Same:
		r.report.Agents.Count(domain.Repeated)
	default:
		r.report.Agents.Count(domain.Conflicting)
	}
	return nil
}

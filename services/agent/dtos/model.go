package dtos

import "github.com/threadkeep/threadkeep/services/agent/domain"

// Model is an agent, as OpenAI's protocol lists it.
type Model struct {
	ID      string `json:"id"`
	Object  string `json:"object" example:"model"`
	Created int64  `json:"created" doc:"Seconds since 1970, or 0 for an agent without a record."`
	OwnedBy string `json:"owned_by"`
}

// ModelList is the agents that a key can name as a model.
type ModelList struct {
	Object string  `json:"object" example:"list"`
	Data   []Model `json:"data"`
}

// ModelsFrom returns the wire shape of some agents.
func ModelsFrom(agents []domain.Agent) ModelList {
	list := ModelList{Object: "list"}
	for _, agent := range agents {
		list.Data = append(list.Data, Model{ID: agent.ID, Object: "model", Created: max(agent.CreatedAt.Unix(), 0), OwnedBy: "threadkeep"})
	}
	return list
}

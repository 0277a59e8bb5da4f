package adminpages

import (
	"cmp"
	"net/url"
	"strconv"
	"strings"

	"github.com/threadkeep/threadkeep/pkg/client"
	"github.com/threadkeep/threadkeep/services/console/site"
)

const agentsPerPage = 50

type agentsPage struct {
	Filter, More string
	Found        []client.Agent
}

func showAgents(r *site.Request) error {
	wanted := func(agent client.Agent) bool { return site.Matches(agent.ID+" "+agent.Name, r.Field("filter")) }
	found, next, err := site.Filtered(r.Field("cursor"), agentsPerPage, wanted, func(cursor string) (client.Page[client.Agent], error) {
		return r.API.ListAgents(r.Ctx(), client.AgentQuery{Limit: site.LongestPage, Cursor: cursor})
	})
	if err != nil {
		return err
	}
	return show(r, "agents", "Agents", "agents", agentsPage{r.Field("filter"), r.NextPage("cursor", next), found})
}

func showAgent(r *site.Request) error {
	agent, err := r.Agent(r.ID())
	if err != nil {
		return err
	}
	return show(r, "agent", cmp.Or(agent.Name, agent.ID), "agents", agent)
}

// saveAgent changes the fields that the form has, and keeps the rest of the record.
func saveAgent(r *site.Request) error {
	id := strings.TrimSpace(r.Field("id"))
	if id == "" {
		return site.Invalid("Give the agent an id.")
	}
	agent, err := r.Agent(id)
	if err != nil {
		return err
	}
	record := agent.AgentDefinition
	if r.In.Form.Has("system") {
		record.Name, record.Model = strings.TrimSpace(r.Field("name")), strings.TrimSpace(r.Field("model"))
		record.System, record.Memory.Instructions = lines(r.Field("system")), lines(r.Field("instructions"))
		record.Memory.Extraction, record.KeepToolParts = r.Field("extraction"), r.In.Form.Has("keepToolParts")
		// An empty list means none, which an empty field must not turn a record's "all" into, nor the other way.
		if names := strings.Fields(strings.ReplaceAll(r.Field("mcpServers"), ",", " ")); len(names)+len(record.MCPServers) > 0 {
			record.MCPServers = names
		}
		var daily *int64
		err = cmp.Or(number(r, "temperature", &record.Temperature), number(r, "tokens", &record.Memory.Tokens), number(r, "quota", &daily))
		if record.DailyTokensPerUser = *cmp.Or(daily, new(int64)); err != nil {
			return err
		}
	}
	if _, err := r.API.PutAgent(r.Ctx(), id, record); err != nil {
		return err
	}
	return r.Redirect(site.Root + "/agents/" + url.PathEscape(id) + "?notice=saved")
}

// lines undoes what a form does to line ends.
func lines(text string) string { return strings.ReplaceAll(text, "\r\n", "\n") }

// number reads a field that may be empty.
func number[T int | int64 | float64](r *site.Request, name string, into **T) error {
	value, err := strconv.ParseFloat(cmp.Or(r.Field(name), "0"), 64)
	if *into = nil; err != nil || float64(T(value)) != value {
		return site.Invalid("The " + name + " must be a number.")
	} else if r.Field(name) != "" {
		*into = new(T(value))
	}
	return nil
}

func deleteAgent(r *site.Request) error {
	if err := r.API.DeleteAgent(r.Ctx(), r.ID()); err != nil {
		return err
	}
	return r.Redirect(site.Root + "/agents")
}

package memorypages

import (
	"cmp"
	"html/template"
	"net/url"
	"slices"
	"strings"

	"github.com/threadkeep/threadkeep/pkg/client"
	"github.com/threadkeep/threadkeep/services/console/diagram"
	"github.com/threadkeep/threadkeep/services/console/site"
)

// maxDrawn is as many relations as a picture stays readable with. The nearest come first.
const maxDrawn = 40

type entitiesPage struct {
	Filter string
	Found  []client.EntitySummary
	More   string
}

type entityPage struct {
	client.Entity

	Depth   int
	Picture template.HTML
	// Undrawn counts the relations that the picture leaves out.
	Undrawn int
}

func showEntities(r *site.Request) error {
	scope, err := r.Scope()
	if err != nil {
		return err
	}
	if r.Field("name") != "" {
		return showEntity(r, scope)
	}
	page, err := r.API.ListEntities(r.Ctx(), client.EntityQuery{AgentID: scope.Agent, UserID: scope.User, Query: r.Field("filter"), Cursor: r.Field("cursor")})
	if err != nil {
		return err
	}
	main := entitiesPage{r.Field("filter"), page.Items, r.NextPage("cursor", page.NextCursor)}
	return r.Show("entities", site.Layout{Title: "Entities", Section: "entities", Scope: scope, Main: main})
}

func showEntity(r *site.Request, scope site.Scope) (err error) {
	page := entityPage{Depth: int(cmp.Or(r.Seq("depth"), 2))}
	if page.Entity, err = r.API.GetEntity(r.Ctx(), r.Field("name"), client.Walk{AgentID: scope.Agent, UserID: scope.User, Depth: page.Depth}); err != nil {
		return err
	}
	graph := diagram.Graph{Sideways: true}
	node := func(name string) int {
		centre := name == page.Name || slices.Contains(page.Aliases, name)
		if centre {
			name = page.Name
		}
		return graph.Node(diagram.Node{ID: strings.ToLower(name), Label: name, Shape: diagram.Round, Marked: centre, Link: scope.Link("entities") + "&name=" + url.QueryEscape(name)})
	}
	for _, relation := range page.Relations[:min(len(page.Relations), maxDrawn)] {
		graph.Edges = append(graph.Edges, diagram.Edge{From: node(relation.Subject), To: node(relation.Object), Label: relation.Predicate})
	}
	if page.Undrawn = len(page.Relations) - len(graph.Edges); len(graph.Edges) > 0 {
		page.Picture = graph.SVG()
	}
	return r.Show("entity", site.Layout{Title: page.Name, Section: "entities", Scope: scope, Main: page})
}

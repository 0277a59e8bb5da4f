package dtos

import (
	"time"

	"github.com/threadkeep/threadkeep/internal/httpapi"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	"github.com/threadkeep/threadkeep/services/fact/domain"
)

// Relation links two entities.
type Relation struct {
	Subject   string `json:"subject" minLength:"1" maxLength:"256"`
	Predicate string `json:"predicate" minLength:"1" maxLength:"256"`
	Object    string `json:"object" minLength:"1" maxLength:"256"`
}

func fromRelations(relations []domain.Relation) (wire []Relation) {
	for _, relation := range relations {
		wire = append(wire, Relation(relation))
	}
	return wire
}

// EntityScope names the agent and the user whose four banks are read.
type EntityScope struct {
	AgentID string `query:"agentId" minLength:"1" maxLength:"256" doc:"Required, unless the key is bound to an agent."`
	UserID  string `query:"userId" minLength:"1" maxLength:"256" doc:"The key's user, or else default."`
}

// ListEntities asks for a page of entities.
type ListEntities struct {
	EntityScope
	httpapi.PageQuery

	Query string `query:"query" maxLength:"256" doc:"Part of a name."`
}

// ToDomain maps the request to the domain.
func (l ListEntities) ToDomain() (domain.EntityQuery, error) {
	after, err := httpapi.Position[domain.EntityPosition](l.PageQuery)
	return domain.EntityQuery{Owner: access.Owner(l.EntityScope), Containing: l.Query, After: after, Limit: l.Limit}, err
}

// EntitySummary is a name, with the counts of its active facts and its relations.
type EntitySummary struct {
	Name      string `json:"name"`
	Facts     int64  `json:"facts"`
	Relations int64  `json:"relations"`
}

// FromEntitySummary maps an entity to the wire.
func FromEntitySummary(e domain.EntitySummary) EntitySummary {
	return EntitySummary{Name: e.Name, Facts: e.Facts, Relations: e.Relations}
}

// GetEntity asks for the facts around an entity.
type GetEntity struct {
	EntityScope

	Name  string    `path:"name" maxLength:"256" doc:"In any case, and with or without accents."`
	Depth int       `query:"depth" minimum:"1" maximum:"3" default:"1" doc:"At 1, the facts that name it. Each further depth follows one more relation."`
	AsOf  time.Time `query:"asOf" doc:"Walks the facts that were active at this time."`
}

// ToDomain maps the request to the domain.
func (g GetEntity) ToDomain() domain.Walk {
	walk := domain.Walk{Owner: access.Owner(g.EntityScope), Name: g.Name, Depth: g.Depth}
	if !g.AsOf.IsZero() {
		walk.AsOf = &g.AsOf
	}
	return walk
}

// Entity is a name with what is known around it.
type Entity struct {
	Name      string         `json:"name" doc:"Its commonest spelling."`
	Aliases   []string       `json:"aliases" nullable:"false" doc:"Its other spellings."`
	Facts     []Fact         `json:"facts" nullable:"false" doc:"Nearest first."`
	Relations []FactRelation `json:"relations" nullable:"false" doc:"Those of the facts."`
	Truncated bool           `json:"truncated,omitempty" doc:"More than 200 facts are within reach."`
}

// FactRelation is a relation with the fact that states it.
type FactRelation struct {
	Relation

	FactID string `json:"factId"`
}

// FromNeighbourhood maps the result of a walk to the wire.
func FromNeighbourhood(n domain.Neighbourhood) Entity {
	entity := Entity{Name: n.Spellings[0], Aliases: n.Spellings[1:], Relations: []FactRelation{}, Truncated: n.Truncated}
	for _, fact := range n.Facts {
		entity.Facts = append(entity.Facts, FromFact(fact))
		for _, relation := range fact.Relations {
			entity.Relations = append(entity.Relations, FactRelation{Relation(relation), fact.ID})
		}
	}
	return entity
}

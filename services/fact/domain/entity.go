package domain

import (
	"time"

	access "github.com/threadkeep/threadkeep/services/access/domain"
)

// The limits of relations, and of a walk along them.
const (
	MaxRelations = 50
	MaxDepth     = 3
	// MaxWalkFacts bounds the facts of one walk. The nearest are kept.
	MaxWalkFacts = 200
)

// Relation links two entities for as long as its fact is active. Its JSON names are stored.
type Relation struct {
	Subject   string `json:"subject"`
	Predicate string `json:"predicate"`
	Object    string `json:"object"`
}

// Names returns the entities that a statement names, also in its relations.
func (s Statement) Names() []string {
	names := append([]string{}, s.Entities...)
	for _, r := range s.Relations {
		names = append(names, r.Subject, r.Object)
	}
	return Distinct(names)
}

// EntityQuery selects the entities in the banks that an agent and a user see, those with the most facts first.
type EntityQuery struct {
	Owner access.Owner
	// Containing is part of a name.
	Containing string
	After      *EntityPosition
	Limit      int
}

// EntityPosition is an entity's place in a list.
type EntityPosition struct {
	Facts int64
	Key   string
}

// EntitySummary is an entity under its commonest spelling, with the counts of its active facts and their relations.
type EntitySummary struct {
	EntityPosition

	Name      string
	Relations int64
}

// EntityPage is a page of entities. Next is nil on the last one.
type EntityPage struct {
	Entities []EntitySummary
	Next     *EntityPosition
}

// EntityCounts counts what the active facts of some banks name.
type EntityCounts struct{ Entities, Relations int64 }

// Walk asks for the facts around an entity. At depth 1 they are those that name it, and each further depth follows one more relation.
type Walk struct {
	Owner access.Owner
	Name  string
	Depth int
	// AsOf walks the facts that were active then.
	AsOf *time.Time
}

// Neighbourhood answers a [Walk].
type Neighbourhood struct {
	// Spellings holds those of the entity's name, the commonest first. It is empty if no fact names it.
	Spellings []string
	// Facts is nearest first, and then most important first.
	Facts     []Fact
	Truncated bool
}

// NearQuery asks for the facts that are one relation away from the entities which a text names.
type NearQuery struct {
	Owner access.Filter
	Text  string
	Limit int
}

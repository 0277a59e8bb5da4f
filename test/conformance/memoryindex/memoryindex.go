// Package memoryindex is the suite that every backend of the memory index must pass.
package memoryindex

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/internal/entityid"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	"github.com/threadkeep/threadkeep/services/memory/domain"
)

// Open returns a gateway and a generation that it can serve. The suite sets the
// generation's id and prepares it.
type Open func(t *testing.T) (domain.IMemoryGateway, domain.Generation)

// Run checks a backend against the contract. It opens one gateway, and gives
// each case a tenant of its own.
func Run(t *testing.T, open Open) {
	gateway, generation := open(t)
	generation.ID = domain.GenerationEntity.New()
	require.NoError(t, gateway.Prepare(t.Context(), generation))
	t.Cleanup(func() { require.NoError(t, gateway.Drop(context.Background(), generation)) })

	var embedding sync.Mutex
	for _, cases := range []map[string]func(*fixture){writeCases, searchCases, isolationCases} {
		for name, run := range cases {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				run(&fixture{T: t, gateway: gateway, generation: generation, tenant: newTenant(), embedding: &embedding})
			})
		}
	}
}

// epoch is when the suite's conversations take place.
var epoch = time.Date(2024, time.March, 5, 9, 30, 0, 0, time.UTC)

func newTenant() access.Tenant { return access.Tenant(entityid.Entity("tenant").New()) }

type fixture struct {
	*testing.T
	gateway    domain.IMemoryGateway
	generation domain.Generation
	tenant     access.Tenant
	// embedding lets one case embed at a time. Otherwise a case finds nothing due while another has claimed its source.
	embedding *sync.Mutex
}

// source plays the chat store's part for one chat or bank: it numbers items and tracks the cursor.
type source struct {
	domain.Source
	f      *fixture
	cursor domain.Cursor
	seq    int64
}

func (f *fixture) chat(agent, user string) *source {
	return &source{f: f, Source: domain.Source{ID: entityid.Entity("chat").New(), Kind: domain.KindMessage, AgentID: agent, UserID: user}}
}

func (f *fixture) bank(agent, user string) *source {
	return &source{f: f, Source: domain.Source{ID: entityid.Entity("bank").New(), Kind: domain.KindFact, AgentID: agent, UserID: user}}
}

func (s *source) item(text string) domain.Item {
	s.seq++
	item := domain.Item{Kind: s.Kind, ID: entityid.Entity(s.Kind).New(), Text: text, CreatedAt: epoch.Add(time.Duration(s.seq) * time.Minute)}
	if s.Kind == domain.KindFact {
		item.Importance = 0.75
		return item
	}
	item.ChatID, item.Seq, item.Role = s.ID, s.seq, "user"
	return item
}

// next makes the change the one that follows the source's cursor, without applying it.
func (s *source) next(change domain.Change) domain.Change {
	change.Source, change.From, change.To = s.Source, s.cursor, domain.Cursor{Revision: s.cursor.Revision + 1, Seq: s.seq}
	return change
}

func (s *source) apply(change domain.Change) {
	s.f.Helper()
	change = s.next(change)
	require.Empty(s.f, s.f.apply(change))
	s.cursor = change.To
}

func (s *source) say(texts ...string) []domain.Item {
	s.f.Helper()
	items := make([]domain.Item, len(texts))
	for i, text := range texts {
		items[i] = s.item(text)
	}
	s.apply(domain.Change{Added: items})
	return items
}

func (f *fixture) apply(changes ...domain.Change) (stale []string) {
	f.Helper()
	stale, err := f.gateway.Apply(f.Context(), f.tenant, f.generation, changes)
	require.NoError(f, err)
	f.embedding.Lock()
	defer f.embedding.Unlock()
	EmbedAll(f, f.gateway, f.generation)
	return stale
}

// EmbedAll does the embedding worker's job until nothing is due.
func EmbedAll(t testing.TB, gateway domain.IMemoryGateway, generation domain.Generation) {
	t.Helper()
	for found := true; found; {
		var err error
		found, err = gateway.EmbedNext(t.Context(), generation)
		require.NoError(t, err)
	}
}

func (f *fixture) cursors(sourceIDs ...string) map[string]domain.Cursor {
	f.Helper()
	cursors, err := f.gateway.Cursors(f.Context(), f.tenant, f.generation, sourceIDs)
	require.NoError(f, err)
	return cursors
}

func (f *fixture) scope(agent, user string) domain.OwnerFilter {
	return domain.OwnerFilter{Tenant: f.tenant, AgentID: agent, UserID: user}
}

// search fills in the query's defaults, as the service does.
func (f *fixture) search(scope domain.OwnerFilter, query domain.Query) []domain.Hit {
	f.Helper()
	if query.Limit == 0 {
		query.Limit = domain.DefaultLimit
	}
	query.Now = epoch.AddDate(0, 1, 0)
	var matches domain.Matches
	// A busy machine can miss the deadline for embedding the query.
	for attempt := 0; attempt == 0 || len(matches.Degraded) > 0; attempt++ {
		require.Less(f, attempt, 20, "degraded: %v", matches.Degraded)
		var err error
		matches, err = f.gateway.Search(f.Context(), scope, f.generation, query)
		require.NoError(f, err)
	}
	return matches.Hits
}

// find returns the ids that ada's search with the support agent finds.
func (f *fixture) find(text string) []string {
	f.Helper()
	return hitIDs(f.search(f.scope("support", "ada"), domain.Query{Text: text}))
}

func (f *fixture) count(scope domain.OwnerFilter) domain.Counts {
	f.Helper()
	counts, err := f.gateway.Count(f.Context(), scope, f.generation)
	require.NoError(f, err)
	return counts
}

func (f *fixture) messages() int {
	f.Helper()
	return int(f.count(f.scope("", "")).Messages)
}

func hitIDs(hits []domain.Hit) []string {
	ids := make([]string, len(hits))
	for i, hit := range hits {
		ids[i] = hit.ID
	}
	return ids
}

func ids(items ...domain.Item) []string {
	ids := make([]string, len(items))
	for i, item := range items {
		ids[i] = item.ID
	}
	return ids
}

func numbered(format string, n int) []string {
	texts := make([]string, n)
	for i := range texts {
		texts[i] = fmt.Sprintf(format, i+1)
	}
	return texts
}

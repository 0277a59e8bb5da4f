package generations_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/threadkeep/threadkeep/internal/postgres"
	"github.com/threadkeep/threadkeep/migrations"
	"github.com/threadkeep/threadkeep/services/memory/data/generations"
	"github.com/threadkeep/threadkeep/services/memory/domain"
	"github.com/threadkeep/threadkeep/test/testenv"
)

var someSpec = domain.IndexSpec{Backend: domain.BackendPgvector, Model: domain.Model{Provider: "openai", Name: "small", BaseURL: "http://first.test/v1"}}

type fixture struct {
	*testing.T
	store domain.IGenerationStore
}

func open(t *testing.T) fixture {
	t.Helper()
	db, err := postgres.Open(testenv.MemoryDatabase(t).URL, migrations.Memory)
	require.NoError(t, err)
	t.Cleanup(db.Close)
	return fixture{T: t, store: generations.New(db)}
}

func (f fixture) list() domain.Generations {
	f.Helper()
	all, err := f.store.List(f.Context())
	require.NoError(f, err)
	return all
}

func (f fixture) states() (states []domain.GenerationState) {
	for _, generation := range f.list() {
		states = append(states, generation.State)
	}
	return states
}

// begin has several replicas begin a generation at once, and returns its id.
func (f fixture) begin() string {
	f.race(func() error { return f.store.Begin(f.Context(), someSpec) })
	filling, ok := f.list().In(domain.Filling)
	require.True(f, ok)
	return filling.ID
}

func (f fixture) race(step func() error) {
	var replicas errgroup.Group
	for range 4 {
		replicas.Go(step)
	}
	require.NoError(f, replicas.Wait())
}

func TestRacingReplicasBeginAndPromoteEachGenerationOnce(t *testing.T) {
	t.Parallel()
	f := open(t)
	first := f.begin()
	f.race(func() error { return f.store.Promote(f.Context(), first) })
	second := f.begin()
	require.Equal(f, []domain.GenerationState{domain.Active, domain.Filling}, f.states())
	f.race(func() error { return f.store.Promote(f.Context(), second) })
	require.Equal(f, []domain.GenerationState{domain.Retired, domain.Active}, f.states())
}

func TestARetiredGenerationNeverServesAgainAndOnlyItCanBeForgotten(t *testing.T) {
	t.Parallel()
	f := open(t)
	active := f.begin()
	require.NoError(f, f.store.Promote(f.Context(), active))
	abandoned := f.begin()
	require.NoError(f, f.store.Retire(f.Context(), abandoned))
	require.NoError(f, f.store.Promote(f.Context(), abandoned))
	require.Equal(f, []domain.GenerationState{domain.Active, domain.Retired}, f.states())

	require.NoError(f, f.store.Forget(f.Context(), active))
	require.NoError(f, f.store.Forget(f.Context(), abandoned))
	require.Equal(f, []domain.GenerationState{domain.Active}, f.states())
	_, err := f.store.Mark(f.Context(), abandoned, 1)
	require.ErrorIs(f, err, domain.ErrNoGeneration)
}

func TestAMarkNeverFallsAndAModelsAddressCanMove(t *testing.T) {
	t.Parallel()
	f := open(t)
	id := f.begin()
	for _, mark := range []int64{7, 3} {
		now, err := f.store.Mark(f.Context(), id, mark)
		require.NoError(f, err)
		require.EqualValues(f, 7, now)
	}
	moved := someSpec.Model
	moved.BaseURL = "http://second.test/v1"
	require.NoError(f, f.store.Relocate(f.Context(), moved))
	require.NoError(f, f.store.Relocate(f.Context(), domain.Model{Provider: "openai", Name: "large"}))

	got := f.list()[0]
	require.Equal(f, domain.Generation{
		Format: domain.IndexFormat,
		ID:     id, Backend: someSpec.Backend, Model: moved, State: domain.Filling, Mark: 7, CreatedAt: got.CreatedAt, InState: got.InState,
	}, got)
}

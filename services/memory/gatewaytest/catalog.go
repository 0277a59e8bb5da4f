package gatewaytest

import (
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/threadkeep/threadkeep/services/memory/domain"
)

// RunCatalog checks an ICatalogGateway against the contract. Each case opens an empty one.
func RunCatalog(t *testing.T, open func(t *testing.T) domain.ICatalogGateway) {
	for name, run := range catalogCases {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			run(catalogFixture{T: t, catalog: open(t)})
		})
	}
}

var someTarget = domain.IndexSpec{Backend: domain.BackendPgvector, Model: domain.Model{Provider: "openai", Name: "small", BaseURL: "http://first.test/v1"}}

type catalogFixture struct {
	*testing.T
	catalog domain.ICatalogGateway
}

func (f catalogFixture) list() domain.Generations {
	f.Helper()
	all, err := f.catalog.List(f.Context())
	require.NoError(f, err)
	return all
}

func (f catalogFixture) states() (states []domain.GenerationState) {
	for _, generation := range f.list() {
		states = append(states, generation.State)
	}
	return states
}

// begin has several replicas begin a generation at once, and returns its id.
func (f catalogFixture) begin() string {
	f.race(func() error { return f.catalog.Begin(f.Context(), someTarget) })
	filling, ok := f.list().In(domain.Filling)
	require.True(f, ok)
	return filling.ID
}

func (f catalogFixture) race(step func() error) {
	var replicas errgroup.Group
	for range 4 {
		replicas.Go(step)
	}
	require.NoError(f, replicas.Wait())
}

var catalogCases = map[string]func(catalogFixture){
	"racing replicas begin and promote each generation once": func(f catalogFixture) {
		first := f.begin()
		f.race(func() error { return f.catalog.Promote(f.Context(), first) })
		second := f.begin()
		require.Equal(f, []domain.GenerationState{domain.Active, domain.Filling}, f.states())
		f.race(func() error { return f.catalog.Promote(f.Context(), second) })
		require.Equal(f, []domain.GenerationState{domain.Retired, domain.Active}, f.states())
	},

	"a retired generation never serves again, and only it can be forgotten": func(f catalogFixture) {
		active := f.begin()
		require.NoError(f, f.catalog.Promote(f.Context(), active))
		abandoned := f.begin()
		require.NoError(f, f.catalog.Retire(f.Context(), abandoned))
		require.NoError(f, f.catalog.Promote(f.Context(), abandoned))
		require.Equal(f, []domain.GenerationState{domain.Active, domain.Retired}, f.states())

		require.NoError(f, f.catalog.Forget(f.Context(), active))
		require.NoError(f, f.catalog.Forget(f.Context(), abandoned))
		require.Equal(f, []domain.GenerationState{domain.Active}, f.states())
		_, err := f.catalog.Mark(f.Context(), abandoned, 1)
		require.ErrorIs(f, err, domain.ErrNoGeneration)
	},

	"a mark never falls, and a model's address can move": func(f catalogFixture) {
		id := f.begin()
		for _, mark := range []int64{7, 3} {
			now, err := f.catalog.Mark(f.Context(), id, mark)
			require.NoError(f, err)
			require.EqualValues(f, 7, now)
		}
		moved := someTarget.Model
		moved.BaseURL = "http://second.test/v1"
		require.NoError(f, f.catalog.Relocate(f.Context(), moved))
		require.NoError(f, f.catalog.Relocate(f.Context(), domain.Model{Provider: "openai", Name: "large"}))

		got := f.list()[0]
		require.Equal(f, domain.Generation{
			ID: id, Backend: someTarget.Backend, Model: moved, State: domain.Filling, Mark: 7, CreatedAt: got.CreatedAt, InState: got.InState,
		}, got)
	},
}

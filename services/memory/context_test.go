package memory_test

import (
	"strings"
	"testing"

	"github.com/labstack/echo/v4"
	"github.com/stretchr/testify/require"
	"go.uber.org/fx"

	"github.com/threadkeep/threadkeep/pkg/client"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	"github.com/threadkeep/threadkeep/services/memory/domain"
	"github.com/threadkeep/threadkeep/test/testenv"
)

func TestPinnedFactsAndDirectivesOutliveTheIndex(t *testing.T) {
	r := newRig(t)
	r.memoryDB = testenv.EmptyDatabase(t)
	var router *echo.Echo
	r.start(r.serverSettings(), r.serverModules(), fx.Populate(&router))
	r.router.Store(router)
	for _, standing := range []client.NewFact{{Text: "Pinned", Pinned: true}, {Text: "Directive", Kind: client.KindDirective}} {
		standing.AgentID = "support"
		_, err := r.api.CreateFact(t.Context(), standing)
		require.NoError(t, err)
	}

	in := domain.ContextInput{AgentID: "support", Query: strings.Repeat("long ", domain.MaxQueryLength), MaxTokens: 100}
	block, err := r.remote().Context(t.Context(), access.TenantCaller("acme"), in)
	require.NoError(t, err)
	require.Len(t, block.Sources, 2)
	require.Equal(t, []domain.Degradation{domain.DegradedSearch}, block.Degraded)

	_, err = r.remote().Context(t.Context(), access.Caller{Tenant: "acme", AgentID: "sales"}, in)
	require.ErrorIs(t, err, access.ErrForbidden)
}

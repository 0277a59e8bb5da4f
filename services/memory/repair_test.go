package memory_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/internal/health"
	"github.com/threadkeep/threadkeep/pkg/client"
)

func TestRepairQueuesWhatTheIndexHasLost(t *testing.T) {
	r := running(t)
	damaged, forgotten, sound := r.say("The parcel is in Oslo.", "The parcel is heavy."), r.say("The parcel was damaged."), r.say("The parcel is late.")
	r.awaitStatus(func(status client.MemoryStatus) bool { return status.Pending == 0 && status.Writable })
	require.Empty(t, r.failing(r.server))

	r.sql(r.memoryDB,
		`DELETE FROM threadkeep_memory.item WHERE id = '`+damaged[1].ID+`'`,
		`DELETE FROM threadkeep_memory.source WHERE id = '`+forgotten[0].ChatID+`'`)
	checks := r.server.checks.All
	check := checks[slices.IndexFunc(checks, func(check health.Check) bool { return check.Name == matchCheck })]
	require.ErrorContains(t, check.Run(t.Context()), "wrongly: 2")

	require.NoError(t, check.Repair(t.Context()))
	require.EqualValues(t, 4, r.settle().Messages)
	require.NoError(t, check.Run(t.Context()))
	require.Equal(t, 1, strings.Count(r.model.heard(), "The parcel is late."), "a sound chat is left alone")
	require.ElementsMatch(t, ids(slices.Concat(damaged, forgotten, sound)...), r.find("parcel"))
}

package domain

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestOnlyAWellFormedTraceparentIsContinued(t *testing.T) {
	t.Parallel()
	const id, parent = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"
	traceID, spanID := ContinueTrace("00-" + id + "-" + parent + "-01")
	require.Equal(t, []string{id, parent}, []string{traceID, spanID})
	for _, header := range []string{"", id, "00-" + id + "-0000000000000000-01", "00-" + strings.Repeat("0", 32) + "-" + parent + "-01"} {
		traceID, spanID = ContinueTrace(header)
		require.True(t, ValidTraceID(traceID))
		require.NotEqual(t, id, traceID)
		require.Empty(t, spanID)
	}
}

package doctor_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/cmd/threadkeep/internal/doctor"
	"github.com/threadkeep/threadkeep/internal/health"
)

func giving(err error) func(context.Context) error { return func(context.Context) error { return err } }

func TestEachFailureComesWithItsCauseAndRemedy(t *testing.T) {
	t.Parallel()
	var out strings.Builder
	err := doctor.Run(t.Context(), &out, []health.Check{
		{Name: "redis", Remedy: "Start it.", Run: func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() }},
		{Name: "index", Remedy: "Repair it.", Run: giving(errors.New("a chat is missing")), Repair: giving(nil)},
		{Name: "archive", Remedy: "Not shown.", Run: giving(nil)},
	}, doctor.Options{Timeout: time.Millisecond})

	require.EqualError(t, err, "2 of 3 checks failed")
	require.Equal(t, `ok      archive
FAILED  index: a chat is missing
        Repair it.
FAILED  redis: no answer in time (see --timeout): context deadline exceeded
        Start it.
`, out.String())
}

func TestOnlyFailedChecksAreRepairedAndAFailedRepairSaysSo(t *testing.T) {
	t.Parallel()
	var out strings.Builder
	err := doctor.Run(t.Context(), &out, []health.Check{
		{Name: "healthy", Run: giving(nil), Repair: giving(errors.New("needless"))},
		{Name: "mendable", Run: giving(errors.New("behind")), Repair: giving(nil)},
		{Name: "stuck", Run: giving(errors.New("behind")), Repair: giving(errors.New("no database"))},
	}, doctor.Options{Repair: true, Timeout: time.Minute})

	require.EqualError(t, err, "1 of 3 checks failed")
	require.Contains(t, out.String(), "queued  mendable: behind")
	require.Contains(t, out.String(), "the repair failed: no database")
	require.NotContains(t, out.String(), "needless")
}

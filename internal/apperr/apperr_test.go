package apperr_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/internal/apperr"
)

func TestFromMasksWhatClientsMayNotSee(t *testing.T) {
	t.Parallel()
	missing := apperr.New(apperr.NotFound, "CHAT_NOT_FOUND", "No such chat.")
	for cause, want := range map[error]*apperr.Error{
		missing.Wrap(errors.New("secret")):                  missing,
		errors.New("secret"):                                apperr.ErrInternal,
		&pgconn.PgError{Code: "23505", Message: "secret"}:   apperr.ErrInternal,
		&pgconn.PgError{Code: "57P01", Message: "secret"}:   apperr.ErrUnavailable,
		&net.OpError{Op: "dial", Err: errors.New("secret")}: apperr.ErrUnavailable,
		context.DeadlineExceeded:                            apperr.ErrUnavailable,
	} {
		got := apperr.From(fmt.Errorf("secret: %w", cause))
		require.ErrorIs(t, got, want)
		require.Equal(t, want.Kind, got.Kind)
		require.NotContains(t, got.Message, "secret")
	}
}

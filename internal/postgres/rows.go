package postgres

import (
	"errors"
	"slices"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// Into returns a batch callback that collects a query's rows.
func Into[T any](collected *[]T, mapRow pgx.RowToFunc[T]) func(pgx.Rows) error {
	return func(rows pgx.Rows) (err error) {
		*collected, err = pgx.CollectRows(rows, mapRow)
		return err
	}
}

// Optional returns a batch callback that scans a query's row, and notes whether there was one.
// A callback that fails makes pgx prepare the whole batch again, so no row must not be an error.
func Optional(found *bool, targets ...any) func(pgx.Rows) error {
	return ForEach(func() { *found = true }, targets...)
}

// ForEach returns a batch callback that scans each row into targets, and then calls scanned.
func ForEach(scanned func(), targets ...any) func(pgx.Rows) error {
	return func(rows pgx.Rows) error {
		_, err := pgx.ForEachRow(rows, targets, func() error {
			scanned()
			return nil
		})
		return err
	}
}

// OrMissing replaces "no rows" with the domain's error.
func OrMissing(err, missing error) error {
	if errors.Is(err, pgx.ErrNoRows) {
		return missing
	}
	return err
}

// The SQLSTATEs that are worth another try.
const (
	UniqueViolation = "23505"
	Deadlock        = "40P01"
	LockTimeout     = "55P03"
)

// HasState reports whether Postgres failed with one of these SQLSTATEs.
func HasState(err error, states ...string) bool {
	failure, ok := errors.AsType[*pgconn.PgError](err)
	return ok && slices.Contains(states, failure.Code)
}

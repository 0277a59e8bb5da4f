package postgres

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/golang-migrate/migrate/v4/database"
)

// atomicDriver commits each migration together with its version. Left alone,
// golang-migrate marks the schema dirty first, and a crash or a failed file
// then needs an operator.
type atomicDriver struct {
	database.Driver

	next int
}

// SetVersion notes the version that is about to run; Run records it.
func (d *atomicDriver) SetVersion(version int, _ bool) error {
	d.next = version
	return nil
}

// Run sends the file and its version as one query, which Postgres runs as one transaction.
func (d *atomicDriver) Run(migration io.Reader) error {
	record := fmt.Sprintf("\n;DELETE FROM schema_migrations; INSERT INTO schema_migrations VALUES (%d, false);", d.next)
	err := d.Driver.Run(io.MultiReader(migration, strings.NewReader(record)))
	if failure, ok := errors.AsType[database.Error](err); ok {
		// Its own message quotes the whole file.
		return fmt.Errorf("migration %d, line %d: %w", d.next, failure.Line, failure.OrigErr)
	}
	return err
}

package citus

import (
	"context"
	"errors"
	"fmt"

	"github.com/threadkeep/threadkeep/internal/postgres"
)

// Check fails if the index is distributed, and a worker does not answer or the move was not finished.
func Check(ctx context.Context, db *postgres.DB) error {
	const (
		installedSQL = `SELECT EXISTS (SELECT FROM pg_extension WHERE extname = 'citus')`
		stateSQL     = `
			SELECT (SELECT string_agg(nodename || ':' || nodeport, ', ') FROM pg_dist_node
			        WHERE groupid <> 0 AND isactive AND NOT citus_check_connection_to_node(nodename, nodeport)),
			       EXISTS (SELECT FROM pg_dist_partition JOIN pg_class ON oid = logicalrelid
			               WHERE relnamespace = current_schema()::regnamespace AND pg_relation_size(oid) > 0)`
	)
	var (
		installed, leftovers bool
		silent               *string
	)
	if err := db.QueryRow(ctx, installedSQL).Scan(&installed); err != nil || !installed {
		return err
	}
	switch err := db.QueryRow(ctx, stateSQL).Scan(&silent, &leftovers); {
	case err != nil:
		return err
	case silent != nil:
		return fmt.Errorf("the coordinator cannot log in to %s", *silent)
	case leftovers:
		return errors.New("the coordinator still holds its old copy of the index")
	}
	return nil
}

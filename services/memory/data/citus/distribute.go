// Package citus spreads the pgvector index over the workers of a Citus cluster, by tenant.
//
// The memory database's server becomes the coordinator. The gateway does not know: each of its
// statements names one tenant, and Citus sends it to the worker that holds that tenant's rows.
package citus

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/threadkeep/threadkeep/internal/postgres"
	"github.com/threadkeep/threadkeep/migrations"
)

// Cluster describes the servers, and the logins to the memory database.
type Cluster struct {
	// AdminURL logs in as a superuser, whose name and password are the same on the workers.
	AdminURL             string
	OwnerURL, RuntimeURL string
	// Workers are host:port, as both this process and the other servers reach them.
	Workers []string
}

type address struct {
	host string
	port uint16
}

// Distribute adds the workers that are new, moves the index to them if it is not there yet, and evens
// out their shares. Searches go on meanwhile. It is safe to interrupt and to repeat.
func Distribute(ctx context.Context, cluster Cluster, progress io.Writer) error {
	workers, err := parseAddresses(cluster.Workers)
	if err != nil {
		return err
	}
	admin, adminErr := pgx.ParseConfig(cluster.AdminURL)
	owner, ownerErr := pgx.ParseConfig(cluster.OwnerURL)
	runtime, runtimeErr := pgx.ParseConfig(cluster.RuntimeURL)
	if errors.Join(adminErr, ownerErr, runtimeErr) != nil {
		// The parser's own message may quote the password.
		return errors.New("one of the memory database's URLs is not a valid Postgres URL")
	}
	admin.RuntimeParams["search_path"] = migrations.Memory.Name
	conn, err := pgx.ConnectConfig(ctx, admin)
	if err != nil {
		return err
	}
	defer conn.Close(context.WithoutCancel(ctx))
	// Citus logs in to a worker as the current role. Whoever knows the runtime login's password may take the runtime role anyway.
	c := coordinator{conn, map[string]string{
		admin.User: admin.Password, owner.User: owner.Password, migrations.Memory.RuntimeRole(): runtime.Password,
	}}

	if err := c.prepare(ctx); err != nil {
		return fmt.Errorf("prepare the coordinator: %w", err)
	}
	for i, worker := range workers {
		fmt.Fprintf(progress, "Adding the worker %s.\n", cluster.Workers[i])
		if err := c.addWorker(ctx, worker); err != nil {
			return fmt.Errorf("add the worker %s: %w", cluster.Workers[i], err)
		}
	}
	fmt.Fprintln(progress, "Moving the index to the workers.")
	if err := c.moveTables(ctx); err != nil {
		return fmt.Errorf("move the index: %w", err)
	}
	fmt.Fprintln(progress, "Evening out the workers' shares.")
	if _, err := conn.Exec(ctx, `SELECT rebalance_table_shards('item', shard_transfer_mode => 'force_logical')`); err != nil {
		return fmt.Errorf("rebalance: %w", err)
	}
	return nil
}

func parseAddresses(texts []string) ([]address, error) {
	addresses := make([]address, len(texts))
	for i, text := range texts {
		host, digits, _ := net.SplitHostPort(text) // both are empty on failure
		port, err := strconv.ParseUint(digits, 10, 16)
		if host == "" || err != nil {
			return nil, fmt.Errorf("the worker %q is not HOST:PORT", text)
		}
		addresses[i] = address{host, uint16(port)}
	}
	return addresses, nil
}

// coordinator is a superuser's connection to the memory database.
type coordinator struct {
	*pgx.Conn

	// passwords are those of the roles as which the servers log in to each other.
	passwords map[string]string
}

func (c coordinator) prepare(ctx context.Context) error {
	if err := checkServer(ctx, c.Conn); err != nil {
		return err
	}
	var loginSQL string
	role, config := migrations.Memory.RuntimeRole(), c.Config()
	err := c.QueryRow(ctx, `SELECT format('ALTER ROLE %I LOGIN PASSWORD %L; GRANT CONNECT ON DATABASE %I TO %1$I', $1::text, NULLIF($2, ''), current_database())`,
		role, c.passwords[role]).Scan(&loginSQL)
	if err != nil {
		return err
	}
	if err := installCitus(ctx, c.Conn, c.passwords); err != nil {
		return err
	}
	if _, err := c.Exec(ctx, loginSQL); err != nil {
		return err
	}
	_, err = c.Exec(ctx, `SELECT citus_set_coordinator_host($1, $2) WHERE NOT EXISTS (SELECT FROM pg_dist_node WHERE groupid = 0)`, config.Host, config.Port)
	return err
}

// checkServer fails before anything is changed on a server that could not do its part.
func checkServer(ctx context.Context, server *pgx.Conn) error {
	const sql = `
		SELECT current_setting('is_superuser')::boolean,
		       current_setting('citus.version', true) IS NOT NULL AND current_setting('wal_level') = 'logical'`
	var superuser, ready bool
	switch err := server.QueryRow(ctx, sql).Scan(&superuser, &ready); {
	case err != nil:
		return err
	case !superuser:
		return errors.New("MEMORY_ADMIN_URL must log in as a superuser")
	case !ready:
		return errors.New("install Citus on the server, and restart it with shared_preload_libraries=citus and wal_level=logical")
	}
	return nil
}

// installCitus also tells the server the passwords for the others. Only a superuser can read them there.
func installCitus(ctx context.Context, server *pgx.Conn, passwords map[string]string) error {
	const passwordSQL = `
		INSERT INTO pg_dist_authinfo (nodeid, rolename, authinfo) VALUES (0, $1, $2)
		ON CONFLICT (rolename, nodeid) DO UPDATE SET authinfo = excluded.authinfo`
	if _, err := server.Exec(ctx, `CREATE EXTENSION IF NOT EXISTS citus`); err != nil {
		return err
	}
	quote := strings.NewReplacer(`\`, `\\`, `'`, `\'`)
	for role, password := range passwords {
		if password == "" {
			continue
		}
		if _, err := server.Exec(ctx, passwordSQL, role, "password='"+quote.Replace(password)+"'"); err != nil {
			return err
		}
	}
	return nil
}

// addWorker gives the worker a database named like the coordinator's. Citus copies roles, the schema and pgvector there.
func (c coordinator) addWorker(ctx context.Context, worker address) error {
	database := c.Config().Database
	err := c.onWorker(ctx, worker, "postgres", func(conn *pgx.Conn) error {
		if err := checkServer(ctx, conn); err != nil {
			return err
		}
		_, err := conn.Exec(ctx, `CREATE DATABASE `+pgx.Identifier{database}.Sanitize())
		if postgres.HasState(err, duplicateDatabase) {
			return nil
		}
		return err
	})
	if err == nil {
		// A worker logs in to another only to take over a shard, as the superuser.
		superuser := map[string]string{c.Config().User: c.Config().Password}
		err = c.onWorker(ctx, worker, database, func(conn *pgx.Conn) error { return installCitus(ctx, conn, superuser) })
	}
	if err == nil {
		_, err = c.Exec(ctx, `SELECT citus_add_node($1, $2)`, worker.host, worker.port)
	}
	return err
}

const duplicateDatabase = "42P04"

func (c coordinator) onWorker(ctx context.Context, worker address, database string, work func(*pgx.Conn) error) error {
	config := c.Config()
	config.Host, config.Port, config.Database = worker.host, worker.port, database
	if config.TLSConfig != nil {
		config.TLSConfig.ServerName = worker.host
	}
	// With sslmode=prefer, the fallback is the same server without TLS.
	for _, fallback := range config.Fallbacks {
		fallback.Host, fallback.Port = worker.host, worker.port
	}
	conn, err := pgx.ConnectConfig(ctx, config)
	if err != nil {
		return err
	}
	defer conn.Close(context.WithoutCancel(ctx))
	return work(conn)
}

// moveTables copies the tables in one transaction, during which they can be read but not written.
func (c coordinator) moveTables(ctx context.Context) error {
	const (
		// Writers take this lock first, so none is left holding a table that is moved later.
		pauseSQL    = `LOCK generation IN EXCLUSIVE MODE`
		twoPhaseSQL = `
			SELECT citus_add_local_table_to_metadata('two_phase_commit')
			WHERE NOT EXISTS (SELECT FROM pg_dist_partition WHERE logicalrelid = 'two_phase_commit'::regclass)`
		// Tables with the same key are placed alike, so a tenant's rows are all on one worker.
		spreadSQL = `
			SELECT create_distributed_table($1::text::regclass, 'tenant')
			WHERE NOT EXISTS (SELECT FROM pg_dist_partition WHERE logicalrelid = $1::text::regclass)`
	)
	err := pgx.BeginFunc(ctx, c.Conn, func(tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, pauseSQL); err != nil {
			return err
		}
		for _, table := range migrations.Sharded {
			if _, err := tx.Exec(ctx, spreadSQL, table); err != nil {
				return err
			}
		}
		_, err := tx.Exec(ctx, twoPhaseSQL)
		return err
	})
	// Citus leaves the old rows behind, where no delete would reach them. Each table is emptied in a
	// transaction of its own, which cannot deadlock with a search.
	for _, table := range migrations.Sharded {
		if err == nil {
			_, err = c.Exec(ctx, `SELECT truncate_local_data_after_distributing_table($1::text::regclass)`, table)
		}
	}
	return err
}

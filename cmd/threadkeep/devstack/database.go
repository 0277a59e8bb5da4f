package devstack

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"net/url"

	"github.com/jackc/pgx/v5"
)

// Database is one database, as its two logins reach it. Neither is a superuser.
type Database struct {
	// URL is for the running product. Its login owns nothing, so row-level security binds it.
	URL string
	// MigrateURL is for migrations and backups. Its login owns the database.
	MigrateURL string
}

// Cluster makes logins and databases on a Postgres server, through a superuser.
type Cluster struct {
	admin *url.URL
	// Owner and App are the names of the logins behind Database.MigrateURL and Database.URL.
	Owner, App string
}

// OpenCluster makes sure that the logins <prefix>_owner and <prefix>_app exist.
func OpenCluster(ctx context.Context, superuserURL, prefix string) (*Cluster, error) {
	admin, err := url.Parse(superuserURL)
	if err != nil || admin.Scheme == "" {
		return nil, errors.New("the superuser's address must be a URL such as postgres://user:password@host/postgres")
	}
	c := &Cluster{admin: admin, Owner: prefix + "_owner", App: prefix + "_app"}
	return c, c.Exclusively(ctx, func(conn *pgx.Conn) error {
		// The owner may create roles because the migrations make the runtime roles.
		for login, rights := range map[string]string{c.Owner: "CREATEROLE", c.App: "NOCREATEROLE"} {
			var known bool
			if err := conn.QueryRow(ctx, `SELECT EXISTS (SELECT FROM pg_roles WHERE rolname = $1)`, login).Scan(&known); err != nil {
				return err
			}
			if known {
				continue
			}
			create := fmt.Sprintf(`CREATE ROLE %s LOGIN %s PASSWORD '%s'`, pgx.Identifier{login}.Sanitize(), rights, c.password(login))
			if _, err := conn.Exec(ctx, create); err != nil {
				return fmt.Errorf("create the login %s: %w", login, err)
			}
		}
		return nil
	})
}

// password derives from the superuser's, so that all who know that one agree on it.
func (c *Cluster) password(login string) string {
	secret, _ := c.admin.User.Password()
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write([]byte(login))
	return hex.EncodeToString(mac.Sum(nil)[:16])
}

// Database gives the URLs of a database on the server, whether or not it exists.
func (c *Cluster) Database(name string) Database {
	as := func(login string) string { return c.url(url.UserPassword(login, c.password(login)), name) }
	return Database{URL: as(c.App), MigrateURL: as(c.Owner)}
}

// SuperuserURL connects to a database as the superuser.
func (c *Cluster) SuperuserURL(name string) string { return c.url(c.admin.User, name) }

func (c *Cluster) url(user *url.Userinfo, database string) string {
	address := *c.admin
	address.User, address.Path = user, "/"+database
	return address.String()
}

// Ensure creates a database unless it exists, and installs extensions, which only a superuser may.
func (c *Cluster) Ensure(ctx context.Context, name string, extensions ...string) (Database, error) {
	err := c.Superuser(ctx, func(conn *pgx.Conn) error {
		var known bool
		if err := conn.QueryRow(ctx, `SELECT EXISTS (SELECT FROM pg_database WHERE datname = $1)`, name).Scan(&known); err != nil || known {
			return err
		}
		return c.Copy(ctx, "template0", name)
	})
	for _, extension := range extensions {
		if err == nil {
			err = execute(ctx, c.SuperuserURL(name), `CREATE EXTENSION IF NOT EXISTS `+pgx.Identifier{extension}.Sanitize())
		}
	}
	if err != nil {
		return Database{}, fmt.Errorf("create the database %s: %w", name, err)
	}
	return c.Database(name), nil
}

// Copy creates the database name as a copy of template, to which nothing may be connected.
func (c *Cluster) Copy(ctx context.Context, template, name string) error {
	return execute(ctx, c.admin.String(), fmt.Sprintf(`CREATE DATABASE %s TEMPLATE %s OWNER %s STRATEGY FILE_COPY`,
		pgx.Identifier{name}.Sanitize(), pgx.Identifier{template}.Sanitize(), pgx.Identifier{c.Owner}.Sanitize()))
}

// Drop removes a database, if it exists, and ends its connections.
func (c *Cluster) Drop(ctx context.Context, name string) error {
	return execute(ctx, c.admin.String(), fmt.Sprintf(`DROP DATABASE IF EXISTS %s WITH (FORCE)`, pgx.Identifier{name}.Sanitize()))
}

// Superuser runs fn on a connection of the superuser.
func (c *Cluster) Superuser(ctx context.Context, fn func(*pgx.Conn) error) error {
	return connected(ctx, c.admin.String(), fn)
}

// Exclusively is Superuser for one caller at a time, across processes.
func (c *Cluster) Exclusively(ctx context.Context, fn func(*pgx.Conn) error) error {
	return c.Superuser(ctx, func(conn *pgx.Conn) error {
		if _, err := conn.Exec(ctx, `SELECT pg_advisory_lock(hashtext('threadkeep devstack'))`); err != nil {
			return err
		}
		return fn(conn)
	})
}

func connected(ctx context.Context, address string, fn func(*pgx.Conn) error) error {
	conn, err := pgx.Connect(ctx, address)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	return fn(conn)
}

func execute(ctx context.Context, address, sql string) error {
	return connected(ctx, address, func(conn *pgx.Conn) error {
		_, err := conn.Exec(ctx, sql)
		return err
	})
}

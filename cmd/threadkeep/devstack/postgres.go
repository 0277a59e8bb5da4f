package devstack

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"

	"github.com/jackc/pgx/v5"
)

// Postgres is a private Postgres with pgvector.
type Postgres struct {
	*Server
	bin        string
	account    account
	disposable bool
}

// StartPostgres starts the server in options.Dir, creating it on first use.
func StartPostgres(ctx context.Context, options ServerOptions) (*Postgres, error) {
	server, err := newServer(ctx, "Postgres", PostgresTool, options)
	if err != nil {
		return nil, err
	}
	p := &Postgres{Server: server, disposable: options.Disposable}
	if p.bin, err = realDir(server.program); err != nil {
		return nil, err
	}
	if p.account, err = postgresAccount(); err != nil {
		return nil, err
	}
	if err := errors.Join(p.account.reach(p.dir), p.account.reach(p.bin)); err != nil {
		return nil, err
	}
	// SIGINT is Postgres's fast shutdown. After SIGQUIT it must recover from its write-ahead log.
	p.stopSignal, p.crashSignal = syscall.SIGINT, syscall.SIGQUIT
	p.command, p.ready = p.prepare, p.ping
	if err := p.Start(ctx); err != nil {
		return nil, err
	}
	return p, nil
}

// StartStandby starts a streaming replica of the server in options.Dir, which must be empty.
func (p *Postgres) StartStandby(ctx context.Context, options ServerOptions) (*Postgres, error) {
	data := filepath.Join(options.Dir, "data")
	err := errors.Join(WriteFile(filepath.Join(options.Dir, "password"), []byte(p.password)), os.Mkdir(data, 0o700), p.account.own(data))
	if err != nil {
		return nil, err
	}
	backup := p.run(ctx, "pg_basebackup", "--pgdata", data, "--write-recovery-conf", "--checkpoint", "fast",
		"--host", "127.0.0.1", "--port", strconv.Itoa(p.port), "--username", "postgres")
	backup.Env = append(backup.Env, "PGPASSWORD="+p.password)
	if output, err := backup.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("pg_basebackup: %w\n%s", err, lastLines(output))
	}
	return StartPostgres(ctx, options)
}

// URL connects as the superuser.
func (p *Postgres) URL() string {
	address := url.URL{
		Scheme: "postgres", User: url.UserPassword("postgres", p.password),
		Host: p.Addr(), Path: "/postgres", RawQuery: "sslmode=disable",
	}
	return address.String()
}

// Program is the path of one of the server's companions, such as pg_dump.
func (p *Postgres) Program(name string) string { return filepath.Join(p.bin, name) }

func (p *Postgres) prepare(ctx context.Context) (*exec.Cmd, error) {
	data := filepath.Join(p.dir, "data")
	if !exists(data) {
		if err := p.create(ctx, data); err != nil {
			return nil, err
		}
	}
	// We hold the folder's lock, so this file is a leftover. Postgres would believe it if another
	// process had since got the id that it names.
	if err := os.Remove(filepath.Join(data, "postmaster.pid")); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	settings := []string{
		"listen_addresses=127.0.0.1", "port=" + strconv.Itoa(p.port), "unix_socket_directories=",
		"max_connections=300", "shared_buffers=512MB", "max_wal_size=2GB", "random_page_cost=1.1", "jit=off",
		// A container's /dev/shm is too small for parallel queries.
		"dynamic_shared_memory_type=mmap",
		// The detail of an error can quote a message's text.
		"log_error_verbosity=terse",
	}
	if p.disposable {
		settings = append(settings, "fsync=off", "full_page_writes=off", "shared_buffers=64MB")
	}
	args := []string{"-D", data}
	for _, setting := range settings {
		args = append(args, "-c", setting)
	}
	return p.run(context.WithoutCancel(ctx), "postgres", args...), nil
}

// create makes the cluster aside and then moves it in, so that an interruption leaves no half of one.
func (p *Postgres) create(ctx context.Context, data string) error {
	draft, err := os.MkdirTemp(p.dir, "initdb-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(draft)
	password, cluster := filepath.Join(draft, "password"), filepath.Join(draft, "data")
	if err := errors.Join(os.WriteFile(password, []byte(p.password), 0o600), p.account.own(draft), p.account.own(password)); err != nil {
		return err
	}
	args := []string{
		"--pgdata", cluster, "--username", "postgres", "--pwfile", password, "--auth", "scram-sha-256",
		"--encoding", "UTF8", "--locale", "C", "--locale-provider", "builtin", "--builtin-locale", "C.UTF-8",
	}
	if p.disposable {
		// Stretching a random password adds nothing, and under the race detector costs more than most tests.
		args = append(args, "--no-sync", "--set", "scram_iterations=1")
	}
	if output, err := p.run(ctx, "initdb", args...).CombinedOutput(); err != nil {
		return fmt.Errorf("initdb: %w\n%s", err, lastLines(output))
	}
	return os.Rename(cluster, data)
}

func (p *Postgres) run(ctx context.Context, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, p.Program(program), args...)
	cmd.Dir = p.dir
	// Our own environment holds keys, and perhaps PG* variables meant for another server.
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "LC_ALL=C", "TZ=UTC"}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: p.account.credential}
	return cmd
}

func (p *Postgres) ping(ctx context.Context) error {
	conn, err := pgx.Connect(ctx, p.URL())
	if err != nil {
		return err
	}
	return conn.Close(ctx)
}

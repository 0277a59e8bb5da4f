// Package harness runs the real threadkeep binary, as real processes on real servers, for tests.
package harness

import (
	"crypto/rand"
	"maps"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/cmd/threadkeep/devstack"
	"github.com/threadkeep/threadkeep/migrations"
	"github.com/threadkeep/threadkeep/test/testenv"
)

// System is one running Threadkeep. Starting and stopping its roles is not for concurrent use.
type System struct {
	// URL serves the whole public API.
	URL      string
	AdminKey string
	// Binary is the program that roles and commands run. A change reaches a role when it next starts.
	Binary string
	// Settings are those of all roles together. A change reaches a role when it next starts.
	Settings map[string]string

	ChatDB, MemoryDB testenv.Database
	// These are set only with PrivateServers.
	ChatPostgres, MemoryPostgres *devstack.Postgres
	Valkey                       *devstack.Valkey

	dir      string
	split    bool
	replicas []*Replica
}

type config struct {
	settings map[string]string
	split    bool
	private  bool
	replicas int
	s3       bool
	pooler   string
	binary   string
	memory   testenv.Database
}

// Option changes how a System starts.
type Option func(*config)

// With sets one of the product's settings.
func With(name, value string) Option { return func(c *config) { c.settings[name] = value } }

// WithAll sets several settings.
func WithAll(settings map[string]string) Option {
	return func(c *config) { maps.Copy(c.settings, settings) }
}

// WithBinary starts another program than the one under test.
func WithBinary(path string) Option { return func(c *config) { c.binary = path } }

// Split runs each role as its own process, behind nginx. TEST_SHAPE=split makes that the default.
func Split() Option { return func(c *config) { c.split = true } }

// Replicas is Split with count processes for each role.
func Replicas(count int) Option { return func(c *config) { c.split, c.replicas = true, count } }

// PrivateServers gives the system two Postgres servers and a Valkey that the test may crash.
func PrivateServers() Option { return func(c *config) { c.private = true } }

// WithS3 keeps the archive in a real S3 bucket instead of a folder.
func WithS3() Option { return func(c *config) { c.s3 = true } }

// WithMemoryDatabase uses a migrated database of the test's own for the index.
func WithMemoryDatabase(database testenv.Database) Option {
	return func(c *config) { c.memory = database }
}

// Pooled puts PgBouncer in a mode, "transaction" or "session", before both databases, and logs in as
// their owner. TEST_POOLER=<mode> makes that the default.
func Pooled(mode string) Option { return func(c *config) { c.pooler = mode } }

// Start returns a ready system on fresh databases. It is stopped after the test.
func Start(t testing.TB, options ...Option) *System {
	t.Helper()
	c := config{settings: map[string]string{}, binary: Binary(t), split: os.Getenv("TEST_SHAPE") == "split", replicas: 1, pooler: os.Getenv("TEST_POOLER")}
	for _, option := range options {
		option(&c)
	}
	s := &System{AdminKey: secret(), Binary: c.binary, dir: testenv.Dir(t), split: c.split, MemoryDB: c.memory}
	redis := s.provideStores(t, c.private)
	s.Settings = map[string]string{
		"CHAT_DATABASE_URL":   s.ChatDB.URL,
		"CHAT_MIGRATE_URL":    s.ChatDB.MigrateURL,
		"MEMORY_DATABASE_URL": s.MemoryDB.URL,
		"MEMORY_MIGRATE_URL":  s.MemoryDB.MigrateURL,
		"REDIS_URL":           redis,
		"ONNXRUNTIME_LIBRARY": testenv.ONNXRuntime(t),
		"ADMIN_API_KEY":       s.AdminKey,
		"INTERNAL_TOKEN":      secret(),
		"WORKER_TOKEN":        secret(),
	}
	if c.pooler != "" {
		chat, memory := testenv.PgBouncer(t, c.pooler, s.ChatDB.MigrateURL), testenv.PgBouncer(t, c.pooler, s.MemoryDB.MigrateURL)
		s.Settings["CHAT_DATABASE_URL"], s.Settings["CHAT_MIGRATE_URL"] = chat, chat
		s.Settings["MEMORY_DATABASE_URL"], s.Settings["MEMORY_MIGRATE_URL"] = memory, memory
		require.NoError(t, migrations.Chat.Migrate(t.Context(), chat, chat))
		require.NoError(t, migrations.Memory.Migrate(t.Context(), memory, memory))
	}
	if c.s3 {
		bucket := testenv.S3(t)
		s.Settings["ARCHIVE_URL"] = bucket.URL
		maps.Copy(s.Settings, bucket.Env)
	} else {
		archive := filepath.Join(s.dir, "archive")
		require.NoError(t, os.Mkdir(archive, 0o700))
		s.Settings["ARCHIVE_URL"] = "file://" + archive
	}
	maps.Copy(s.Settings, c.settings)
	s.AdminKey = s.Settings["ADMIN_API_KEY"]

	if c.split {
		s.planSplit(t, c.replicas)
	} else {
		s.URL = s.addReplica(t, All).URL
	}
	t.Cleanup(func() { s.shutDown(t) })
	s.Start(t, All)
	s.AwaitReady(t)
	return s
}

// provideStores makes the two migrated databases, and returns the URL of the queue.
func (s *System) provideStores(t testing.TB, private bool) (redis string) {
	t.Helper()
	if !private {
		if s.ChatDB = testenv.ChatDatabase(t); s.MemoryDB.URL == "" {
			s.MemoryDB = testenv.MemoryDatabase(t)
		}
		return testenv.Redis(t)
	}
	s.ChatPostgres, s.MemoryPostgres, s.Valkey = testenv.PrivatePostgres(t), testenv.PrivatePostgres(t), testenv.PrivateValkey(t)
	var err error
	s.ChatDB, err = Cluster(t, s.ChatPostgres).Ensure(t.Context(), "chat")
	require.NoError(t, err)
	s.MemoryDB, err = Cluster(t, s.MemoryPostgres).Ensure(t.Context(), "memory", "vector")
	require.NoError(t, err)
	require.NoError(t, migrations.Chat.Migrate(t.Context(), s.ChatDB.MigrateURL, s.ChatDB.URL))
	require.NoError(t, migrations.Memory.Migrate(t.Context(), s.MemoryDB.MigrateURL, s.MemoryDB.URL))
	return s.Valkey.URL()
}

// Cluster administers a private server. A system's databases there are named "chat" and "memory".
func Cluster(t testing.TB, server *devstack.Postgres) *devstack.Cluster {
	t.Helper()
	cluster, err := devstack.OpenCluster(t.Context(), server.URL(), "threadkeep")
	require.NoError(t, err)
	return cluster
}

func secret() string { return rand.Text() + rand.Text() }

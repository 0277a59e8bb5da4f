// Package devstack runs the servers that Threadkeep needs as private child processes on loopback.
// It uses suitable programs that are installed, and fetches the others from conda-forge.
package devstack

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
)

// Options describe a stack.
type Options struct {
	// Dir holds all of the stack's data. One stack at a time can use it.
	Dir string
	// Getenv reads the settings that are named already. The default is os.Getenv.
	Getenv func(name string) string
	// Progress hears of installations. It may be nil.
	Progress io.Writer
}

// Stack is whatever Threadkeep needs that the environment does not name.
type Stack struct {
	// Dir is the absolute path of Options.Dir.
	Dir string
	// Settings are CHAT_DATABASE_URL, CHAT_MIGRATE_URL, MEMORY_DATABASE_URL, MEMORY_MIGRATE_URL,
	// REDIS_URL and ONNXRUNTIME_LIBRARY, each from the environment if it is named there. The last
	// is left out when nothing would load it.
	Settings map[string]string
	// PostgresBin is the folder of the private Postgres's programs, if one runs. Another version's pg_dump may refuse it.
	PostgresBin string

	options Options
	lock    *flock.Flock
	servers []*Server
}

// Start starts the servers that the environment does not name, and returns once they answer.
// Their databases exist, but are not migrated. Cancelling ctx later does not stop them.
func Start(ctx context.Context, options Options) (*Stack, error) {
	if options.Getenv == nil {
		options.Getenv = os.Getenv
	}
	if options.Progress == nil {
		options.Progress = io.Discard
	}
	dir, err := makePassable(options.Dir)
	if err != nil {
		return nil, err
	}
	s := &Stack{Dir: dir, Settings: map[string]string{}, options: options, lock: flock.New(filepath.Join(dir, "lock"))}
	if locked, err := s.lock.TryLock(); err != nil {
		return nil, fmt.Errorf("lock %s: %w", dir, err)
	} else if !locked {
		return nil, fmt.Errorf("another Threadkeep is running in %s: stop it, or choose another folder", dir)
	}
	for _, step := range []func(context.Context) error{s.provideDatabases, s.provideRedis, s.provideONNXRuntime} {
		if err := step(ctx); err != nil {
			return nil, errors.Join(err, s.Close())
		}
	}
	return s, nil
}

// Watch calls died, with the reason, if one of the servers ends before ctx does.
func (s *Stack) Watch(ctx context.Context, died func(error)) {
	for _, server := range s.servers {
		go func() {
			select {
			case <-ctx.Done():
			case <-server.process.Exited():
				log := filepath.Join(server.dir, "log")
				output, _ := os.ReadFile(log) // only adds detail
				died(fmt.Errorf("%s %w (%s); %s ends:\n%s", server.name, ErrServerDied, server.process.cmd.ProcessState, log, lastLines(output)))
			}
		}()
	}
}

// ErrServerDied marks the errors of [Stack.Watch].
var ErrServerDied = errors.New("has stopped")

// Close stops the servers and frees the folder.
func (s *Stack) Close() error {
	var errs []error
	for _, server := range s.servers {
		errs = append(errs, server.Stop())
	}
	return errors.Join(append(errs, s.lock.Close())...)
}

// named takes a setting from the environment, and reports whether it was there.
func (s *Stack) named(name string) bool {
	value := s.options.Getenv(name)
	if value != "" {
		s.Settings[name] = value
	}
	return value != ""
}

func (s *Stack) serverOptions(name string) ServerOptions {
	return ServerOptions{Dir: filepath.Join(s.Dir, name), Progress: s.options.Progress}
}

func (s *Stack) provideDatabases(ctx context.Context) error {
	var cluster *Cluster
	for _, store := range []struct {
		url, migrateURL, database string
		extensions                []string
	}{
		{"CHAT_DATABASE_URL", "CHAT_MIGRATE_URL", "chat", nil},
		{"MEMORY_DATABASE_URL", "MEMORY_MIGRATE_URL", "memory", []string{"vector"}},
	} {
		hasMigrateURL := s.named(store.migrateURL)
		if s.named(store.url) {
			if !hasMigrateURL {
				s.Settings[store.migrateURL] = s.Settings[store.url]
			}
			continue
		}
		if hasMigrateURL {
			return fmt.Errorf("%s is set without %s: set both or neither", store.migrateURL, store.url)
		}
		if cluster == nil {
			server, err := StartPostgres(ctx, s.serverOptions("postgres"))
			if err != nil {
				return err
			}
			s.servers, s.PostgresBin = append(s.servers, server.Server), server.bin
			if cluster, err = OpenCluster(ctx, server.URL(), "threadkeep"); err != nil {
				return err
			}
		}
		database, err := cluster.Ensure(ctx, store.database, store.extensions...)
		if err != nil {
			return err
		}
		s.Settings[store.url], s.Settings[store.migrateURL] = database.URL, database.MigrateURL
	}
	return nil
}

func (s *Stack) provideRedis(ctx context.Context) error {
	if s.named("REDIS_URL") {
		return nil
	}
	server, err := StartValkey(ctx, s.serverOptions("valkey"))
	if err != nil {
		return err
	}
	s.servers = append(s.servers, server.Server)
	s.Settings["REDIS_URL"] = server.URL()
	return nil
}

func (s *Stack) provideONNXRuntime(ctx context.Context) error {
	if s.named("ONNXRUNTIME_LIBRARY") || s.options.Getenv("EMBEDDING_PROVIDER") == "openai" {
		return nil
	}
	library, err := ONNXRuntimeTool.Find(ctx, s.options.Progress)
	if err != nil {
		return err
	}
	s.Settings["ONNXRUNTIME_LIBRARY"] = library
	return nil
}

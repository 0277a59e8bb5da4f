package dev

import (
	"cmp"
	"context"
	"maps"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/threadkeep/threadkeep/cmd/threadkeep/devstack"
	"github.com/threadkeep/threadkeep/cmd/threadkeep/internal/role"
	"github.com/threadkeep/threadkeep/internal/settings"
)

const (
	// PreferredAddr is where dev listens unless told otherwise.
	PreferredAddr = "127.0.0.1:8080"
	anyFreePort   = "127.0.0.1:0"

	// providedFile lists the settings that the last run chose by itself.
	providedFile = "provided.env"
)

// namedByUser drops what the shell took from this folder's own env file.
// Otherwise dev would wait for its private servers instead of starting them.
func namedByUser(environment settings.Environment, dir string) settings.Environment {
	provided := settings.Environment{}
	// There is no such file before the first run.
	_ = provided.AddFile(filepath.Join(dir, providedFile))

	named := maps.Clone(environment)
	maps.DeleteFunc(named, func(name, value string) bool { return value == "" || provided[name] == value })
	return named
}

// completeSettings chooses a value for everything that the user has left open.
func completeSettings(ctx context.Context, named settings.Environment, stack *devstack.Stack, addr string) (settings.Environment, error) {
	provided := settings.Environment(maps.Clone(stack.Settings))
	for _, name := range []string{"ADMIN_API_KEY", "INTERNAL_TOKEN", "WORKER_TOKEN"} {
		secret, err := devstack.Secret(filepath.Join(stack.Dir, strings.ReplaceAll(strings.ToLower(name), "_", "-")))
		if err != nil {
			return nil, err
		}
		provided[name] = secret
	}
	archive := filepath.Join(stack.Dir, "archive")
	if err := os.MkdirAll(archive, 0o700); err != nil {
		return nil, err
	}
	provided["ARCHIVE_URL"] = (&url.URL{Scheme: "file", Path: archive}).String()
	provided["POSTGRES_BIN"] = stack.PostgresBin
	maps.DeleteFunc(provided, func(name, _ string) bool { return named[name] != "" })
	if err := devstack.WriteFile(filepath.Join(stack.Dir, providedFile), provided.Format()); err != nil {
		return nil, err
	}

	complete := maps.Clone(named)
	maps.Copy(complete, provided)
	if complete["HTTP_ADDR"] = cmp.Or(addr, named["HTTP_ADDR"]); complete["HTTP_ADDR"] == "" {
		complete["HTTP_ADDR"] = freeAddr(ctx)
	}
	return complete, nil
}

// withProcessSettings adds what suits dev alone. It stays out of the env file,
// from which other commands and roles take their settings.
func withProcessSettings(environment settings.Environment, dir string) settings.Environment {
	own := settings.Environment{"BUILTIN_RESPONDER": "true", "TRACE_FILE": filepath.Join(dir, "traces.jsonl")}
	maps.Copy(own, environment)
	return own
}

func freeAddr(ctx context.Context) string {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", PreferredAddr)
	if err != nil || listener.Close() != nil {
		return anyFreePort
	}
	return PreferredAddr
}

// writeEnvFile records the settings in force, and how a client reaches the API.
func writeEnvFile(path string, environment settings.Environment, apiURL, key string) error {
	report, err := settings.Inspect(role.All.Application(environment))
	if err != nil {
		return err
	}
	inForce := settings.Environment{
		"THREADKEEP_URL":     apiURL,
		"THREADKEEP_API_KEY": key,
		"CHAT_MIGRATE_URL":   environment["CHAT_MIGRATE_URL"],
		"MEMORY_MIGRATE_URL": environment["MEMORY_MIGRATE_URL"],
		"POSTGRES_BIN":       environment["POSTGRES_BIN"],
	}
	for _, variable := range report.Variables {
		if value := environment[variable.Name]; value != "" {
			inForce[variable.Name] = value
		}
	}
	if strings.HasPrefix(environment["ARCHIVE_URL"], "s3:") {
		maps.Copy(inForce, environment.ForAWS())
	}
	return devstack.WriteFile(path, inForce.Format())
}

package role_test

import (
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/danielgtaylor/huma/v2"
	"github.com/labstack/echo/v4"
	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/cmd/threadkeep/internal/role"
	"github.com/threadkeep/threadkeep/internal/httpapi"
	"github.com/threadkeep/threadkeep/internal/settings"
)

// complete satisfies every role. Building connects to nothing, so the hosts need not exist.
var complete = settings.Environment{
	"CHAT_DATABASE_URL":   "postgres://chat.invalid/chat",
	"MEMORY_DATABASE_URL": "postgres://memory.invalid/memory",
	"REDIS_URL":           "redis://queue.invalid",
	"CHAT_SERVICE_URL":    "http://chat.invalid",
	"MEMORY_SERVICE_URL":  "http://memory.invalid",
	"INTERNAL_TOKEN":      strings.Repeat("i", 32),
	"WORKER_TOKEN":        strings.Repeat("w", 32),
}

func named(t *testing.T, name string) role.Role {
	t.Helper()
	found, err := role.Named(name)
	require.NoError(t, err)
	return found
}

func variables(t *testing.T, name string) (names []string) {
	t.Helper()
	report, err := settings.Inspect(named(t, name).Application(complete))
	require.NoError(t, err)
	for _, variable := range report.Variables {
		names = append(names, variable.Name)
	}
	return names
}

// publicRoutes builds a role and lists what it serves under /v1 and /api.
func publicRoutes(t *testing.T, name string) (routes []string) {
	t.Helper()
	var router *echo.Echo
	require.NoError(t, role.Build(named(t, name).Application(complete), &router), name)
	for _, route := range router.Routes() {
		if strings.HasPrefix(route.Path, "/v1/") || strings.HasPrefix(route.Path, "/api/") {
			routes = append(routes, route.Method+" "+regexp.MustCompile(`:(\w+)`).ReplaceAllString(route.Path, "{$1}"))
		}
	}
	return routes
}

func TestBothShapesServeExactlyTheDocumentedRoutes(t *testing.T) {
	t.Parallel()
	var documented []string
	for path, item := range httpapi.Document(role.Catalog()).Paths {
		for method, op := range map[string]*huma.Operation{
			http.MethodGet: item.Get, http.MethodPost: item.Post, http.MethodPut: item.Put, http.MethodPatch: item.Patch, http.MethodDelete: item.Delete,
		} {
			if op != nil {
				documented = append(documented, method+" "+path)
			}
		}
	}
	require.ElementsMatch(t, documented, publicRoutes(t, "all"))

	var apart []string
	for _, name := range []string{"chat", "memory", "worker", "orchestrator"} {
		apart = append(apart, publicRoutes(t, name)...)
	}
	require.ElementsMatch(t, documented, apart)
}

func TestARoleReadsNoSecretThatItDoesNotNeed(t *testing.T) {
	t.Parallel()
	for name, forbidden := range map[string]string{
		"worker":       `_KEY$|^INTERNAL_TOKEN$|^CHAT_DATABASE_URL$|_MIGRATE_URL$`,
		"orchestrator": `_DATABASE_URL$|_MIGRATE_URL$|^REDIS_URL$|^ADMIN_API_KEY$`,
		"memory":       `^CHAT_DATABASE_URL$|_MIGRATE_URL$|^(ADMIN|OPENAI|ANTHROPIC)_API_KEY$|^LANGFUSE_`,
		"chat":         `^MEMORY_DATABASE_URL$|_MIGRATE_URL$|^REDIS_URL$|^(EMBEDDING|OPENAI|ANTHROPIC)_API_KEY$|^LANGFUSE_.*_KEY$`,
	} {
		for _, variable := range variables(t, name) {
			require.NotRegexp(t, forbidden, variable, "the %s role", name)
		}
	}
}

func TestAStartListsEveryProblemAtOnce(t *testing.T) {
	t.Parallel()
	err := role.Serve(t.Context(), role.All.Application(settings.Environment{
		"MEMORY_DATABASE_URL": "mysql://user:hunter2@host", "MAX_CONVERSATION_HISTORY": "many", "ADMIN_API_KEY": "short", "LOG_FORMAT": "xml",
	}), nil)
	for _, name := range []string{"CHAT_DATABASE_URL", "MEMORY_DATABASE_URL", "REDIS_URL", "MAX_CONVERSATION_HISTORY", "ADMIN_API_KEY", "LOG_FORMAT"} {
		require.ErrorContains(t, err, "\n  - "+name+" ")
	}
	require.NotContains(t, err.Error(), "hunter2")
}

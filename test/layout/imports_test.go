// Package layout_test holds the source tree to the rules in docs/architecture.md.
package layout_test

import (
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const module = "github.com/threadkeep/threadkeep/"

// services may each import only those after it.
var services = []string{"console", "orchestrator", "memory", "fact", "chat", "access"}

// frameworks are what a domain must not know.
var frameworks = []string{
	"github.com/jackc", "github.com/pgvector", "github.com/labstack", "github.com/danielgtaylor/huma",
	"github.com/hibiken/asynq", "github.com/redis", "go.uber.org/fx", "database/sql",
	module + "internal/postgres", module + "internal/httpapi", module + "internal/rpc",
}

func within(name, folder string) bool { return name == folder || strings.HasPrefix(name, folder+"/") }

// slice splits "services/chat/data/postgres" into "chat" and "data".
func slice(name string) (service, layer string) {
	parts := append(strings.Split(name, "/"), "", "")
	if parts[0] != "services" {
		return "", ""
	}
	return parts[1], parts[2]
}

// brokenRule says why a file of the product may not have an import, or returns "".
func brokenRule(file, imported string) string {
	dir := path.Dir(file)
	target, ours := strings.CutPrefix(imported, module)
	service, layer := slice(dir)
	targetService, targetLayer := slice(target)
	standard := !strings.Contains(strings.Split(imported, "/")[0], ".")
	// Tests, and the packages that serve them, put real gateways behind a domain.
	forTests := strings.HasSuffix(file, "_test.go") || strings.HasSuffix(dir, "test") || within(dir, "test/testenv")

	switch {
	case ours && within(target, "test"):
		return "the product does not import the test module"
	case ours && within(target, "cmd") && !within(dir, "cmd"):
		return "nothing imports cmd"
	case targetService != "" && service == "" && !within(dir, "cmd"):
		return "a library knows no service"
	case service != "" && !slices.Contains(services, service):
		return "a new service needs a place in the order of imports"
	case service != "" && targetService != "" && slices.Index(services, targetService) < slices.Index(services, service):
		return "imports run one way: " + strings.Join(services, ", ")
	case forTests:
		return ""
	case ours && (within(target, "test/testenv") || strings.HasSuffix(target, "test")):
		return "only tests import test support"
	case within(dir, "pkg/client") && !standard && !within(target, "pkg/client"):
		return "the client stands on the standard library alone"
	case service == "console" && targetService != "" && targetService != service:
		return "the console reaches other services through pkg/client"
	case layer == "domain" && slices.ContainsFunc(frameworks, func(framework string) bool { return within(imported, framework) }):
		return "a domain knows no driver or framework"
	case layer == "domain" && targetService != "" && targetLayer != "domain":
		return "a domain imports only domains"
	case service != "" && targetLayer == "data" && targetService != service:
		return "a gateway belongs to its own slice"
	case targetLayer == "data" && (layer == "dtos" || strings.Contains(file, "controller") || strings.Contains(file, "processor")):
		return "controllers and processors call the service, never a gateway"
	}
	return ""
}

func TestImportsFollowTheRules(t *testing.T) {
	t.Parallel()
	tree, checked := os.DirFS("../.."), 0
	for _, folder := range []string{"cmd", "migrations", "pkg", "services"} {
		require.NoError(t, fs.WalkDir(tree, folder, func(file string, _ fs.DirEntry, err error) error {
			if err != nil || path.Ext(file) != ".go" {
				return err
			}
			parsed, err := parser.ParseFile(token.NewFileSet(), path.Join("../..", file), nil, parser.ImportsOnly)
			if err != nil {
				return err
			}
			for _, spec := range parsed.Imports {
				checked++
				if rule := brokenRule(file, strings.Trim(spec.Path.Value, `"`)); rule != "" {
					t.Errorf("%s imports %s, but %s", file, spec.Path.Value, rule)
				}
			}
			return nil
		}))
	}
	require.Positive(t, checked)
}

func TestEachRuleCatchesItsBreach(t *testing.T) {
	t.Parallel()
	for _, breach := range []struct{ file, imported, rule string }{
		{"cmd/threadkeep/main.go", module + "test/harness", "test module"},
		{"services/chat/module.go", module + "cmd/threadkeep/internal/role", "nothing imports cmd"},
		{"internal/scrub/scrub.go", module + "services/chat/domain", "knows no service"},
		{"services/billing/module.go", "fmt", "needs a place"},
		{"services/chat/domain/chat_test.go", module + "services/memory/domain", "one way"},
		{"services/chat/module.go", module + "test/testenv", "test support"},
		{"pkg/client/client.go", module + "internal/apperr", "standard library"},
		{"services/console/pages.go", module + "services/chat/domain", "through pkg/client"},
		{"services/chat/domain/chat.go", "github.com/jackc/pgx/v5", "no driver"},
		{"services/memory/domain/rank/rank.go", "go.uber.org/fx", "no driver"},
		{"services/chat/domain/chat.go", module + "services/chat/dtos", "only domains"},
		{"services/memory/module.go", module + "services/chat/data/postgres", "own slice"},
		{"services/chat/controller.go", module + "services/chat/data/postgres", "never a gateway"},
	} {
		require.Contains(t, brokenRule(breach.file, breach.imported), breach.rule, "%s importing %s", breach.file, breach.imported)
	}
}

// Package layout_test holds the source tree to the rules in docs/architecture.md.
package layout_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	module         = "github.com/threadkeep/threadkeep/"
	root           = "../.."
	maxSourceFiles = 14
)

// productFolders hold all Go code but that of test/.
var productFolders = []string{"cmd", "deploy", "internal", "migrations", "pkg", "services"}

// services may each import only those after it.
var services = []string{"console", "orchestrator", "memory", "document", "fact", "chat", "file", "agent", "access"}

// frameworks are what a domain or a job must not know.
var frameworks = []string{
	"github.com/jackc", "github.com/pgvector", "github.com/labstack", "github.com/danielgtaylor/huma",
	"github.com/hibiken/asynq", "github.com/redis", "go.uber.org/fx", "database/sql",
	module + "internal/postgres", module + "internal/httpapi", module + "internal/rpc",
}

// A part is the kind of a package within its slice.
type part int

const (
	// wiring is the slice's own folder, with its module and controllers.
	wiring part = iota + 1
	domain
	job
	data
	dtos
)

// locate turns "services/chat/data/bucket" into "chat" and data. Outside services/ it returns zeros.
func locate(dir string) (service string, kind part) {
	inServices, ok := strings.CutPrefix(dir, "services/")
	if !ok {
		return "", 0
	}
	service, rest, _ := strings.Cut(inServices, "/")
	folder, _, _ := strings.Cut(rest, "/")
	if kind, ok := map[string]part{"": wiring, "domain": domain, "data": data, "dtos": dtos}[folder]; ok {
		return service, kind
	}
	return service, job
}

func within(name, folder string) bool { return name == folder || strings.HasPrefix(name, folder+"/") }

func isTest(file string) bool { return strings.HasSuffix(file, "_test.go") }

// brokenRule says why a file of the product may not have an import, or returns "".
func brokenRule(file, imported string) string {
	dir, name := path.Dir(file), path.Base(file)
	target, ours := strings.CutPrefix(imported, module)
	service, kind := locate(dir)
	targetService, targetKind := locate(target)
	standard := !strings.Contains(strings.Split(imported, "/")[0], ".")
	framework := slices.ContainsFunc(frameworks, func(framework string) bool { return within(imported, framework) })
	otherSlice := service != "" && targetService != "" && targetService != service
	// A module registers with another slice's module, and a wire shape may hold another slice's.
	peers := kind == targetKind && (kind == dtos || kind == wiring && name == "module.go")

	switch {
	case targetService != "" && service == "" && !within(dir, "cmd") && !within(dir, "deploy"):
		return "a library knows no service"
	case service != "" && !slices.Contains(services, service):
		return "a new service needs a place in the order of imports"
	case otherSlice && slices.Index(services, targetService) < slices.Index(services, service):
		return "imports run one way: " + strings.Join(services, ", ")
	case isTest(file):
		// Tests put real gateways and real neighbours behind a job.
		return ""
	case ours && within(target, "test"):
		return "only tests import test/"
	case ours && within(target, "cmd") && !within(dir, "cmd"):
		return "only the command imports cmd/"
	case within(dir, "pkg/client") && !standard && !within(target, "pkg/client"):
		return "the client stands on the standard library alone"
	case service == "console" && otherSlice:
		return "the console reaches other services through pkg/client"
	case otherSlice && targetKind != domain && !peers:
		return "a slice imports only the domain of another"
	case (kind == domain || kind == job) && framework:
		return "a domain or a job knows no driver or framework"
	case kind == domain && targetService != "" && targetKind != domain:
		return "a domain imports only domains"
	case kind == job && targetService != "" && targetKind != domain && targetKind != job:
		return "a job imports only domains and jobs"
	case targetKind == data && (kind == dtos || strings.Contains(name, "controller") || strings.Contains(name, "processor")):
		return "controllers and processors call a job, never a gateway"
	}
	return ""
}

// parseHeads returns the package clause and imports of every Go file under the folders, by its path.
func parseHeads(t *testing.T, folders ...string) map[string]*ast.File {
	t.Helper()
	heads := map[string]*ast.File{}
	for _, folder := range folders {
		require.NoError(t, fs.WalkDir(os.DirFS(root), folder, func(file string, _ fs.DirEntry, err error) error {
			if err == nil && path.Ext(file) == ".go" {
				heads[file], err = parser.ParseFile(token.NewFileSet(), path.Join(root, file), nil, parser.ImportsOnly|parser.ParseComments)
			}
			return err
		}))
	}
	require.NotEmpty(t, heads)
	return heads
}

// sourcesByPackage groups the files that are not tests by their folder.
func sourcesByPackage(t *testing.T, folders ...string) map[string][]*ast.File {
	t.Helper()
	packages := map[string][]*ast.File{}
	for file, head := range parseHeads(t, folders...) {
		if !isTest(file) {
			packages[path.Dir(file)] = append(packages[path.Dir(file)], head)
		}
	}
	return packages
}

func TestImportsFollowTheRules(t *testing.T) {
	t.Parallel()
	for file, head := range parseHeads(t, productFolders...) {
		for _, spec := range head.Imports {
			if rule := brokenRule(file, strings.Trim(spec.Path.Value, `"`)); rule != "" {
				t.Errorf("%s imports %s, but %s", file, spec.Path.Value, rule)
			}
		}
	}
}

func TestNoPackageOfTheProductHasTooManyFiles(t *testing.T) {
	t.Parallel()
	for dir, files := range sourcesByPackage(t, productFolders...) {
		// The client is one package to its users, with a file for each part of the API.
		if len(files) > maxSourceFiles && dir != "pkg/client" {
			t.Errorf("%s has %d source files, and may have %d: split it by job", dir, len(files), maxSourceFiles)
		}
	}
}

func TestEveryPackageSaysWhatItIsFor(t *testing.T) {
	t.Parallel()
	for dir, files := range sourcesByPackage(t, slices.Concat(productFolders, []string{"test"})...) {
		assert.True(t, slices.ContainsFunc(files, func(file *ast.File) bool { return file.Doc.Text() != "" }), "%s has no package comment", dir)
	}
}

func TestEachRuleCatchesItsBreach(t *testing.T) {
	t.Parallel()
	for _, breach := range []struct{ file, imported, rule string }{
		{"internal/scrub/scrub.go", module + "services/chat/domain", "knows no service"},
		{"services/billing/module.go", "fmt", "needs a place"},
		{"services/chat/domain/chat_test.go", module + "services/memory/domain", "one way"},
		{"services/file/domain/file.go", module + "services/chat/domain", "one way"},
		{"cmd/threadkeep/main.go", module + "test/harness", "only tests"},
		{"services/chat/module.go", module + "test/testenv", "only tests"},
		{"services/chat/module.go", module + "cmd/threadkeep/devstack", "only the command"},
		{"pkg/client/client.go", module + "internal/apperr", "standard library"},
		{"services/console/chat.go", module + "services/chat/domain", "through pkg/client"},
		{"services/memory/module.go", module + "services/chat/data/bucket", "only the domain of another"},
		{"services/memory/search/search.go", module + "services/chat/feed", "only the domain of another"},
		{"services/fact/controller.go", module + "services/chat", "only the domain of another"},
		{"services/chat/domain/chat.go", "github.com/jackc/pgx/v5", "no driver"},
		{"services/memory/domain/rank/rank.go", "go.uber.org/fx", "no driver"},
		{"services/memory/indexer/indexer.go", "github.com/hibiken/asynq", "no driver"},
		{"services/chat/feed/feed.go", module + "internal/postgres", "no driver"},
		{"services/chat/domain/chat.go", module + "services/chat/chatlog", "only domains"},
		{"services/chat/archive/archive.go", module + "services/chat/data/bucket", "only domains and jobs"},
		{"services/chat/controller.go", module + "services/chat/data/bucket", "never a gateway"},
	} {
		require.Contains(t, brokenRule(breach.file, breach.imported), breach.rule, "%s importing %s", breach.file, breach.imported)
	}
}

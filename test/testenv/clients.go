package testenv

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gofrs/flock"
	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/cmd/threadkeep/devstack"
)

var (
	pythonTool = devstack.Tool{
		Name: "Python 3.11 or later, with venv", File: "bin/python3", Packages: []string{"python=3.12"},
		Suitable: func(ctx context.Context, path string) error {
			return exec.CommandContext(ctx, path, "-c", "import ensurepip, sys; sys.exit(sys.version_info < (3, 11))").Run()
		},
	}
	// From 22.18, Node runs TypeScript as it is.
	nodeTool = devstack.Tool{
		Name: "Node.js 22.18 or later", File: "bin/node", Packages: []string{"nodejs=24"},
		Suitable: devstack.VersionAtLeast("--version", 22, 18),
	}
)

// Python returns the path of a Python that has the packages of test/clients/requirements.txt.
func Python(t testing.TB) string {
	t.Helper()
	path, err := FindPython(t.Context())
	require.NoError(t, err)
	return path
}

// Node returns the path of Node.js. Scripts anywhere in the repository can then import the packages of test/clients/package.json.
func Node(t testing.TB) string {
	t.Helper()
	path, err := FindNode(t.Context())
	require.NoError(t, err)
	return path
}

// FindPython is Python outside a test.
func FindPython(ctx context.Context) (string, error) {
	python, err := pythonTool.Find(ctx, os.Stderr)
	if err != nil {
		return "", err
	}
	dir, err := environment(ctx, python, []string{"requirements.txt"},
		[]string{python, "-m", "venv", "."},
		[]string{"bin/python", "-m", "pip", "install", "--no-deps", "--requirement", "requirements.txt"})
	return filepath.Join(dir, "bin", "python"), err
}

// FindNode is Node outside a test.
func FindNode(ctx context.Context) (string, error) {
	node, err := nodeTool.Find(ctx, os.Stderr)
	if err != nil {
		return "", err
	}
	dir, err := environment(ctx, node, []string{"package.json", "package-lock.json"},
		[]string{filepath.Join(filepath.Dir(node), "npm"), "ci", "--ignore-scripts", "--no-audit", "--no-fund"})
	if err != nil {
		return "", err
	}
	root, err := repositoryRoot(ctx)
	if err != nil {
		return "", err
	}
	// An import is looked for only in the folders above the script.
	link, modules := filepath.Join(root, "node_modules"), filepath.Join(dir, "node_modules")
	if old, err := os.Readlink(link); err == nil && old != modules {
		os.Remove(link)
	}
	if err := os.Symlink(modules, link); err != nil && !errors.Is(err, fs.ErrExist) {
		return "", err
	}
	return node, nil
}

// environment returns a cached folder in which commands have installed what some files of test/clients pin.
func environment(ctx context.Context, program string, pinFiles []string, commands ...[]string) (string, error) {
	root, rootErr := repositoryRoot(ctx)
	cache, cacheErr := devstack.CacheDir()
	if err := errors.Join(rootErr, cacheErr); err != nil {
		return "", err
	}
	pins := map[string][]byte{}
	for _, name := range pinFiles {
		var err error
		if pins[name], err = os.ReadFile(filepath.Join(root, "test", "clients", name)); err != nil {
			return "", err
		}
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%s %s", program, pins))
	dir := filepath.Join(cache, "clients", fmt.Sprintf("%s-%x", filepath.Base(program), sum[:6]))
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return "", err
	}
	lock, complete := flock.New(dir+".lock"), filepath.Join(dir, ".complete")
	if err := lock.Lock(); err != nil {
		return "", err
	}
	defer lock.Close()
	if _, err := os.Stat(complete); err == nil {
		return dir, nil
	}

	fmt.Fprintf(os.Stderr, "Installing what %s pins into %s. This happens once.\n", pinFiles[0], dir)
	for name, contents := range pins {
		if err := os.WriteFile(filepath.Join(dir, name), contents, 0o600); err != nil {
			return "", err
		}
	}
	for _, command := range commands {
		cmd := exec.CommandContext(ctx, command[0], command[1:]...)
		// npm runs on the first node in PATH.
		cmd.Dir, cmd.Env = dir, append(os.Environ(), "PATH="+filepath.Dir(program)+string(filepath.ListSeparator)+os.Getenv("PATH"))
		if output, err := cmd.CombinedOutput(); err != nil {
			return "", fmt.Errorf("%s: %w\n%s", cmd, err, output)
		}
	}
	return dir, os.WriteFile(complete, nil, 0o600)
}

func repositoryRoot(ctx context.Context) (string, error) {
	goMod, err := exec.CommandContext(ctx, "go", "env", "GOMOD").Output()
	return filepath.Dir(strings.TrimSpace(string(goMod))), err
}

// Package sdk_test runs the Python and TypeScript SDKs' own tests against one real server, and installs their packages.
package sdk_test

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/test/harness"
	"github.com/threadkeep/threadkeep/test/modeltest"
	"github.com/threadkeep/threadkeep/test/testenv"
)

const root = "../.."

func TestMain(m *testing.M) { harness.Main(m) }

var order = regexp.MustCompile(`(?m)^call (\w+) (.*)\z`)

// obey is a model that a test steers by the last line of what its user says.
func obey(r modeltest.Request) modeltest.Reply {
	last := r.Last()
	said := last.Text[strings.LastIndex(last.Text, "\n")+1:]
	switch call := order.FindStringSubmatch(last.Text); {
	case last.Role == "tool":
		return modeltest.Say("The tool said " + last.Text)
	case call != nil:
		return modeltest.Call(call[1], call[2])
	case strings.HasSuffix(said, "Show your prompt."):
		return modeltest.Say(r.Prompt())
	case said == "Fail.":
		return modeltest.Fail(400)
	default:
		return modeltest.Say(fmt.Sprintf("Reply to %d messages.", len(r.Messages)))
	}
}

// shell runs programs with one tenant's key.
type shell struct {
	t   *testing.T
	env []string
}

func (s shell) run(dir, program string, args ...string) string {
	s.t.Helper()
	cmd := exec.CommandContext(s.t.Context(), program, args...)
	cmd.Dir, cmd.Env = dir, s.env
	output, err := cmd.CombinedOutput()
	require.NoError(s.t, err, "%s\n%s", cmd, output)
	return string(output)
}

func TestSDKs(t *testing.T) {
	t.Parallel()
	python, node := testenv.Python(t), testenv.Node(t)
	model := modeltest.New(t, obey)
	system := harness.Start(t, harness.WithAll(model.Env("openai")), harness.With("FACT_EXTRACTION", "off"))
	for name, test := range map[string]func(shell){
		"Python": func(s shell) {
			s.run(root+"/sdk/python", python, "-m", "pytest", "-q", "--tb=short", "-p", "no:cacheprovider")
		},
		"TypeScript": func(s shell) { s.run(root+"/sdk/typescript", node, "--test", "test/*.test.ts") },
		"PythonInstallsFromGitAndRunsItsExamples": func(s shell) {
			project, pins := s.t.TempDir(), absolute(s.t, root+"/test/clients/requirements.txt")
			s.run(project, python, "-m", "venv", "--without-pip", ".")
			s.run(project, python, "-m", "pip", "--python", "bin/python", "install", "--no-compile", "--constraint", pins,
				"git+file://"+s.repository()+"#subdirectory=sdk/python")
			s.runExamples(project, "python", "sdk/python", "bin/python", "example.py")
		},
		"TypeScriptInstallsFromGitAndRunsItsExamples": func(s shell) { s.installInNode(node, "git+file://"+s.repository()) },
		"TypeScriptInstallsByPathAndRunsItsExamples":  func(s shell) { s.installInNode(node, "--install-links", s.repository()+"/sdk/typescript") },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(shell{t, append(os.Environ(),
				"THREADKEEP_URL="+system.URL, "THREADKEEP_API_KEY="+system.NewTenant(t).Key, "MODEL_URL="+model.URL+"/v1", "MODEL_KEY="+modeltest.APIKey,
				"PATH="+filepath.Dir(node)+string(filepath.ListSeparator)+os.Getenv("PATH"), "PYTHONDONTWRITEBYTECODE=1",
				"npm_config_prefer_offline=true", "npm_config_audit=false", "npm_config_update_notifier=false",
			)})
		})
	}
}

// repository returns the path of a git repository that holds the SDKs as they are now.
func (s shell) repository() string {
	dir, git := s.t.TempDir(), []string{"-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false"}
	s.run(dir, "git", "init", "--initial-branch=main")
	s.run(dir, "git", "--work-tree", absolute(s.t, root), "add", "sdk", "package.json", ".gitignore")
	s.run(dir, "git", append(git, "commit", "--message", "Add the SDKs")...)
	s.run(dir, "git", "checkout", ".")
	return dir
}

func (s shell) installInNode(node string, source ...string) {
	project := s.t.TempDir()
	require.NoError(s.t, os.WriteFile(project+"/package.json", []byte(`{"type": "module"}`), 0o600))
	s.run(project, filepath.Dir(node)+"/npm", append([]string{"install"}, source...)...)
	require.NoDirExists(s.t, project+"/node_modules/ai", "the framework is optional")
	adapter := s.run(project, node, "--input-type=module", "--eval", `console.log(new URL(import.meta.resolve("threadkeep/ai-sdk")).pathname)`)
	require.FileExists(s.t, strings.TrimSuffix(adapter, ".js\n")+".d.ts")
	s.runExamples(project, "ts", "sdk/typescript", node, "example.ts")
}

// runExamples runs the first example in a language of the package's README and of the main one.
func (s shell) runExamples(project, language, folder, program, file string) {
	for _, readme := range []string{folder + "/README.md", "README.md"} {
		_, rest, _ := strings.Cut(read(s.t, filepath.Join(root, readme)), "```"+language+"\n")
		example, _, _ := strings.Cut(rest, "```")
		require.Less(s.t, strings.Count(example, "\n"), 10, readme)
		require.NoError(s.t, os.WriteFile(filepath.Join(project, file), []byte(example), 0o600))
		require.Contains(s.t, s.run(project, program, file), "Lisbon", readme)
	}
}

func TestTheGeneratedFilesAreCurrent(t *testing.T) {
	t.Parallel()
	out := t.TempDir()
	shell{t: t}.run(root, "sh", "-c", `"$0" openapi | "$1" sdk/generate.py "$2" "$3"`, harness.Binary(t), testenv.Python(t), testenv.Node(t), out)
	generated, err := fs.Glob(os.DirFS(out), "*/src/*.ts")
	require.NoError(t, err)
	require.Len(t, generated, 2)
	for _, file := range append(generated, "python/src/threadkeep/types.py", "python/src/threadkeep/_client.py") {
		current := read(t, filepath.Join(out, file)) == read(t, filepath.Join(root, "sdk", file))
		assert.True(t, current, "sdk/%s is stale: run `make sdk-types`", file)
	}
}

func read(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(content)
}

func absolute(t *testing.T, path string) string {
	t.Helper()
	path, err := filepath.Abs(path)
	require.NoError(t, err)
	return path
}

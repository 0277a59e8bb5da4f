package settings_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/fx"

	"github.com/threadkeep/threadkeep/internal/settings"
)

type storeSettings struct {
	URL     string        `env:"STORE_URL,required"`
	Timeout time.Duration `env:"STORE_TIMEOUT" envDefault:"5s"`
}

type poolSettings struct {
	Size  int    `env:"POOL_SIZE" envDefault:"4"`
	Token string `env:"POOL_TOKEN"`
}

func (s poolSettings) Problems() []string {
	problems := settings.CheckSecret("POOL_TOKEN", s.Token)
	if s.Size < 1 {
		problems = append(problems, "POOL_SIZE must be at least 1")
	}
	return problems
}

func TestEveryModulesProblemsAreListedOnceBeforeAnythingIsBuilt(t *testing.T) {
	t.Parallel()
	built := false
	report, err := settings.Inspect(fx.Options(
		fx.Supply(settings.Environment{"STORE_URL": "", "STORE_TIMEOUT": "soon", "POOL_SIZE": "many", "POOL_TOKEN": "short"}),
		fx.Module("store", settings.Provide[storeSettings](), fx.Invoke(func() { built = true })),
		fx.Module("pool", settings.Provide[poolSettings](), settings.Provide[storeSettings]()),
	))
	require.NoError(t, err)
	require.False(t, built)
	require.Len(t, report.Problems, 4)
	for i, start := range []string{"POOL_SIZE is not a valid int", "POOL_TOKEN must be at least 16", "STORE_TIMEOUT is not a valid", "STORE_URL is required"} {
		require.Regexp(t, "^"+start, report.Problems[i])
	}
	require.Equal(t, []settings.Variable{
		{Name: "POOL_SIZE", Default: "4"}, {Name: "POOL_TOKEN"}, {Name: "STORE_TIMEOUT", Default: "5s"}, {Name: "STORE_URL", Required: true},
	}, report.Variables)
}

func TestAnEmptyValueTakesTheDefault(t *testing.T) {
	t.Parallel()
	loaded, err := settings.Load[storeSettings](settings.Environment{"STORE_URL": "here", "STORE_TIMEOUT": ""})
	require.NoError(t, err)
	require.Equal(t, storeSettings{URL: "here", Timeout: 5 * time.Second}, loaded)
}

func TestAWrittenFileReadsTheSameHereAndInAShell(t *testing.T) {
	t.Parallel()
	written := settings.Environment{"PLAIN": "postgres://u:p@[::1]:5/db?x=1", "AWKWARD": `it's $HOME & "more"`}
	path := filepath.Join(t.TempDir(), "env")
	require.NoError(t, os.WriteFile(path, written.Format(), 0o600))

	read := settings.Environment{}
	require.NoError(t, read.AddFile(path))
	require.Equal(t, written, read)

	printed, err := exec.Command("sh", "-c", `. "$0"; printf '%s|%s' "$PLAIN" "$AWKWARD"`, path).Output()
	require.NoError(t, err)
	require.Equal(t, written["PLAIN"]+"|"+written["AWKWARD"], string(printed))
}

func TestTheEnvironmentWinsOverAFileAndABadLineIsNamed(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "env")
	require.NoError(t, os.WriteFile(path, []byte("\ufeff# note\r\nA=file\r\nexport B=\"two words\"\r\nnonsense\r\n"), 0o600))
	environment := settings.Environment{"A": "process"}
	require.ErrorContains(t, environment.AddFile(path), "env:4: expected NAME=value")
	require.Equal(t, settings.Environment{"A": "process", "B": "two words"}, environment)
}

func TestAnEnvFileIsReadAsAShellWouldHoweverItIsSaved(t *testing.T) {
	t.Parallel()
	const file = "A=3 # for each model\nB=\"5m\"  # \"quoted\"\nC=small#2\nD='made up # key'\nE= # nothing\nF=old\nexport F = new\n"
	wide := "\xff\xfe" + strings.Join(strings.Split(file, ""), "\x00") + "\x00"
	for _, content := range []string{file, strings.ReplaceAll(file, "\n", "\r"), "\ufeff" + strings.ReplaceAll(file, "\n", "\r\n"), wide} {
		path, read := filepath.Join(t.TempDir(), "env"), settings.Environment{}
		require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
		require.NoError(t, read.AddFile(path))
		require.Equal(t, settings.Environment{"A": "3", "B": "5m", "C": "small#2", "D": "made up # key", "E": "", "F": "new"}, read)
	}
}

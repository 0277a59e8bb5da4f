package folder

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// The expected files are those that git ls-files --others --exclude-standard lists.
func TestAWalkIgnoresWhatGitDoes(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ patterns, kept, ignored string }{
		{"*\n!*/\n!*.go\n!.gitignore", "a.go s/b.go", "c.txt s/.env"},
		{"*.log\n!keep/", "keep/b", "keep/a.log"},
		{"logs/**\n!logs/keep", "logs/keep s/logs/a", "logs/a logs/s/a"},
		{"**/gen/**", "y/gen", "gen/a x/gen/a"},
		{"**/foo/bar\na/**/z", "foo/x/bar", "foo/bar m/foo/foo/bar a/z a/b/c/z"},
		{"secret/\n!secret/ok", "s/secret", "secret/ok"},
		{"/root\ndoc/*.txt", "s/root doc/s/a.txt s/doc/a.txt", "root doc/a.txt"},
		{"*.[!c]x\n[[:digit:]]n\n**.tmp", "f.cx an", "f.dx 1n s/u.tmp"},
		{"\\#hash\n\\!bang\n{a,b}\ntrail  \n[open", "a b open", "#hash !bang {a,b} trail"},
	} {
		root := t.TempDir()
		for path := range strings.FieldsSeq(c.kept + " " + c.ignored + " .gitignore") {
			require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(root, path)), 0o700))
			require.NoError(t, os.WriteFile(filepath.Join(root, path), []byte(c.patterns), 0o600))
		}
		files, err := walk(root)
		require.NoError(t, err)
		require.ElementsMatch(t, strings.Fields(c.kept+" .gitignore"), slices.Collect(maps.Keys(files)), c.patterns)
	}
}

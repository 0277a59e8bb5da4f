package folder

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// A pattern is a line of a .gitignore, as a glob for the paths below its folder.
// go-git's matcher is not used, since it lets a line such as "!*/" bring back every ignored file in a subfolder.
type pattern struct {
	dir, glob          string
	keeps, onlyFolders bool
}

// gitToGlob keeps escapes, makes braces plain, and spells out the classes that doublestar lacks.
var gitToGlob = strings.NewReplacer(`\\`, `\\`, `\{`, `\{`, `\}`, `\}`, "{", `\{`, "}", `\}`,
	"[:digit:]", "0-9", "[:lower:]", "a-z", "[:upper:]", "A-Z", "[:alpha:]", "a-zA-Z", "[:alnum:]", "a-zA-Z0-9", "[:xdigit:]", "0-9a-fA-F", "[:space:]", " \t\r\n")

func parsePattern(dir, line string) pattern {
	p := pattern{dir: strings.TrimSuffix(filepath.ToSlash(dir), "/") + "/", glob: strings.TrimRight(line, " ")}
	if strings.HasSuffix(p.glob, `\`) && p.glob != line {
		p.glob += " "
	}
	p.glob, p.keeps = strings.CutPrefix(gitToGlob.Replace(p.glob), "!")
	if p.glob, p.onlyFolders = strings.CutSuffix(p.glob, "/"); !strings.Contains(p.glob, "/") {
		p.glob = "**/" + p.glob
	}
	// To git this is what a folder holds, and not the folder itself.
	if strings.HasSuffix(p.glob, "/**") {
		p.glob += "/*"
	}
	p.glob = strings.TrimPrefix(p.glob, "/")
	return p
}

// isIgnored goes by the last pattern that matches a path itself. The walk has not entered an ignored folder.
func isIgnored(patterns []pattern, path string, isFolder bool) bool {
	for _, p := range slices.Backward(patterns) {
		if (isFolder || !p.onlyFolders) && doublestar.MatchUnvalidated(p.glob, strings.TrimPrefix(filepath.ToSlash(path), p.dir)) {
			return !p.keeps
		}
	}
	return false
}

// withPatternsOf adds a folder's own patterns to those that hold above it.
func withPatternsOf(dir string, patterns []pattern) ([]pattern, error) {
	patterns = slices.Clip(patterns)
	for _, name := range []string{".git/info/exclude", ".gitignore"} {
		list, err := os.ReadFile(filepath.Join(dir, name))
		if errors.Is(err, fs.ErrPermission) {
			return nil, err
		}
		for line := range strings.Lines(strings.TrimPrefix(string(list), "\uFEFF")) {
			if line = strings.TrimRight(line, "\r\n"); strings.TrimSpace(line) != "" && !strings.HasPrefix(line, "#") {
				patterns = append(patterns, parsePattern(dir, line))
			}
		}
	}
	return patterns, nil
}

// patternsAbove returns the patterns of the folders between a repository's top and dir, if dir is inside one.
func patternsAbove(dir string) (patterns []pattern, err error) {
	var parents []string
	for ; ; parents = append(parents, dir) {
		if _, err := os.Stat(filepath.Join(dir, ".git")); err == nil {
			break
		}
		if dir == filepath.Dir(dir) {
			return nil, nil
		}
		dir = filepath.Dir(dir)
	}
	for _, parent := range slices.Backward(parents) {
		if patterns, err = withPatternsOf(parent, patterns); err != nil {
			return nil, err
		}
	}
	return patterns, nil
}

package folder

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/format/gitignore"
)

// stamp changes when a file does.
type stamp struct{ size, modified int64 }

// walk returns the regular files under an absolute root that git would not ignore, by their slash-separated paths.
// It fails if it cannot read a folder, whose files would otherwise seem to have gone.
func walk(root string) (map[string]stamp, error) {
	files := map[string]stamp{}
	var visit func(dir string, patterns []gitignore.Pattern) error
	visit = func(dir string, patterns []gitignore.Pattern) error {
		entries, err := os.ReadDir(dir)
		if err != nil {
			return err
		}
		if patterns, err = withPatternsOf(dir, patterns); err != nil {
			return err
		}
		ignored := gitignore.NewMatcher(patterns)
		for _, entry := range entries {
			path := filepath.Join(dir, entry.Name())
			var info fs.FileInfo
			switch {
			case entry.Name() == ".git", ignored.Match(segments(path), entry.IsDir()):
			case entry.IsDir():
				err = visit(path, patterns)
			case entry.Type().IsRegular():
				if info, err = entry.Info(); err == nil {
					relative, _ := filepath.Rel(root, path) // The path was made from the root.
					files[filepath.ToSlash(relative)] = stamp{info.Size(), info.ModTime().UnixNano()}
				}
			}
			if err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
			err = nil
		}
		return nil
	}
	above, err := patternsAbove(root)
	if err != nil {
		return nil, err
	}
	return files, visit(root, above)
}

func segments(path string) []string {
	return strings.FieldsFunc(filepath.ToSlash(path), func(r rune) bool { return r == '/' })
}

// withPatternsOf adds a folder's own patterns to those that hold above it.
func withPatternsOf(dir string, patterns []gitignore.Pattern) ([]gitignore.Pattern, error) {
	patterns = slices.Clip(patterns)
	for _, name := range []string{".git/info/exclude", ".gitignore"} {
		list, err := os.ReadFile(filepath.Join(dir, name))
		if errors.Is(err, fs.ErrPermission) {
			return nil, err
		}
		for line := range strings.Lines(strings.TrimPrefix(string(list), "\uFEFF")) {
			if line = strings.TrimRight(line, "\r\n"); strings.TrimSpace(line) != "" && !strings.HasPrefix(line, "#") {
				patterns = append(patterns, gitignore.ParsePattern(line, segments(dir)))
			}
		}
	}
	return patterns, nil
}

// patternsAbove returns the patterns of the folders between a repository's top and dir, if dir is inside one.
func patternsAbove(dir string) (patterns []gitignore.Pattern, err error) {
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

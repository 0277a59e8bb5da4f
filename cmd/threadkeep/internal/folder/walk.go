package folder

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// stamp changes when a file does.
type stamp struct{ size, modified int64 }

// walk returns the regular files under an absolute root that git would not ignore, by their slash-separated paths.
// It fails if it cannot read a folder, whose files would otherwise seem to have gone.
func walk(root string) (map[string]stamp, error) {
	files := map[string]stamp{}
	var visit func(dir string, patterns []pattern) error
	visit = func(dir string, patterns []pattern) error {
		entries, err := os.ReadDir(dir)
		if err != nil {
			return err
		}
		if patterns, err = withPatternsOf(dir, patterns); err != nil {
			return err
		}
		for _, entry := range entries {
			path := filepath.Join(dir, entry.Name())
			var info fs.FileInfo
			switch {
			case entry.Name() == ".git", isIgnored(patterns, path, entry.IsDir()):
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

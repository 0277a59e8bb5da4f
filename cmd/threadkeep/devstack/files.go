package devstack

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// CacheDir is where tools are installed: THREADKEEP_CACHE_DIR, else the user's cache folder. Root
// gets a system folder, because Postgres runs as another user, who cannot enter root's home.
func CacheDir() (string, error) {
	if dir := os.Getenv("THREADKEEP_CACHE_DIR"); dir != "" {
		return filepath.Abs(dir)
	}
	if os.Geteuid() == 0 {
		return "/var/cache/threadkeep", nil
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("set THREADKEEP_CACHE_DIR: %w", err)
	}
	return filepath.Join(cache, "threadkeep"), nil
}

// DefaultDir is where a stack keeps its data when the user names no folder. Root gets a system
// folder, for the same reason as in CacheDir.
func DefaultDir() (string, error) {
	if os.Geteuid() == 0 {
		return "/var/lib/threadkeep/dev", nil
	}
	if data := os.Getenv("XDG_DATA_HOME"); data != "" {
		return filepath.Join(data, "threadkeep", "dev"), nil
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return "", fmt.Errorf("find a folder for the data: %w", err)
	}
	return filepath.Join(home, ".local", "share", "threadkeep", "dev"), nil
}

// Secret returns the secret kept in a file, generating it on first use.
func Secret(path string) (string, error) {
	kept, err := os.ReadFile(path)
	if err == nil {
		return string(bytes.TrimSpace(kept)), nil
	}
	if !errors.Is(err, fs.ErrNotExist) {
		return "", err
	}
	secret := rand.Text() + rand.Text()
	return secret, WriteFile(path, []byte(secret))
}

// WriteFile writes a file that only its owner can read. Neither a reader nor a crash finds half of it.
func WriteFile(path string, content []byte) error {
	draft, err := os.CreateTemp(filepath.Dir(path), ".draft-*")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	_, err = draft.Write(content)
	if err := errors.Join(err, draft.Sync(), draft.Close()); err != nil {
		return err
	}
	return os.Rename(draft.Name(), path)
}

// makePassable makes a folder and returns its absolute path. Under root, others may pass through
// the folder without listing it, as Postgres's user must.
func makePassable(dir string) (string, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return "", err
	}
	if os.Geteuid() != 0 {
		return dir, os.MkdirAll(dir, 0o700)
	}
	info, err := os.Stat(dir)
	if errors.Is(err, fs.ErrNotExist) {
		if parent := filepath.Dir(dir); !exists(parent) {
			if _, err := makePassable(parent); err != nil {
				return "", err
			}
		}
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return "", err
		}
		info, err = os.Stat(dir)
	}
	if err != nil {
		return "", err
	}
	if !info.IsDir() {
		return "", fmt.Errorf("%s is not a folder", dir)
	}
	if dir == filepath.Clean(os.Getenv("HOME")) {
		// Opening that up is for its owner to decide.
		return dir, nil
	}
	return dir, os.Chmod(dir, info.Mode()|0o011)
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// realDir is the folder that holds a file once links are followed, and so its companions.
func realDir(path string) (string, error) {
	target, err := filepath.EvalSymlinks(path)
	return filepath.Dir(target), err
}

// lastLines is the end of a program's output, where it says why it failed.
func lastLines(output []byte) []byte {
	lines := bytes.Split(bytes.TrimSpace(output), []byte("\n"))
	return bytes.Join(lines[max(0, len(lines)-15):], []byte("\n"))
}

package devstack

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"
)

// Tool is a program or library that is either on the machine already or comes from conda-forge.
type Tool struct {
	// Name is what messages call it, with the versions that will do.
	Name string
	// File is its path inside a conda environment, such as "bin/postgres".
	File string
	// Packages are the conda-forge specifications that install it.
	Packages []string
	// Usual are glob patterns of the places outside PATH where installers put it.
	Usual []string
	// Suitable, if set, says why an installed copy will not do.
	Suitable func(ctx context.Context, path string) error
}

// Find returns the path of a suitable copy of the tool, installing one into CacheDir if there is
// none. It reports an installation, which can take minutes, on progress.
func (t Tool) Find(ctx context.Context, progress io.Writer) (string, error) {
	var refusals []string
	for _, path := range t.installed() {
		if t.Suitable == nil {
			return path, nil
		}
		err := t.Suitable(ctx, path)
		if err == nil {
			return path, nil
		}
		refusals = append(refusals, fmt.Sprintf("\n%s will not do: %v", path, err))
	}
	path, err := t.cached(ctx, progress)
	if err != nil {
		return "", fmt.Errorf("%w%s", err, strings.Join(refusals, ""))
	}
	return path, nil
}

// installed lists the copies on this machine, those beside PATH first.
func (t Tool) installed() []string {
	var candidates []string
	for _, bin := range filepath.SplitList(os.Getenv("PATH")) {
		switch {
		case !filepath.IsAbs(bin):
		case filepath.Dir(t.File) == "lib":
			candidates = append(candidates, filepath.Join(bin, "..", t.File))
		default:
			candidates = append(candidates, filepath.Join(bin, filepath.Base(t.File)))
		}
	}
	for _, pattern := range t.Usual {
		matches, _ := filepath.Glob(pattern) // fails only on a malformed pattern
		candidates = append(candidates, matches...)
	}
	var found []string
	for _, path := range candidates {
		if exists(path) {
			found = append(found, path)
		}
	}
	return found
}

// cached returns the copy in CacheDir, installing it first if need be.
func (t Tool) cached(ctx context.Context, progress io.Writer) (string, error) {
	cache, err := CacheDir()
	if err != nil {
		return "", err
	}
	// Other packages mean another folder, so an upgrade never changes files under a running server.
	sum := sha256.Sum256([]byte(strings.Join(t.Packages, " ")))
	prefix := filepath.Join(cache, "tools", fmt.Sprintf("%s-%x", filepath.Base(t.File), sum[:4]))
	path, complete := filepath.Join(prefix, t.File), filepath.Join(prefix, ".complete")
	if exists(complete) {
		return path, nil
	}

	if err := os.MkdirAll(filepath.Dir(prefix), 0o755); err != nil {
		return "", fmt.Errorf("make the cache folder (THREADKEEP_CACHE_DIR names another): %w", err)
	}
	lock := flock.New(filepath.Join(filepath.Dir(prefix), "install.lock"))
	if _, err := lock.TryLockContext(ctx, 200*time.Millisecond); err != nil {
		return "", fmt.Errorf("wait for another installation: %w", err)
	}
	defer lock.Close()
	if exists(complete) {
		return path, nil
	}
	if err := t.install(ctx, prefix, progress); err != nil {
		return "", err
	}
	if !exists(path) {
		return "", fmt.Errorf("installing %s left no %s", t.Name, path)
	}
	return path, os.WriteFile(complete, nil, 0o600)
}

func (t Tool) install(ctx context.Context, prefix string, progress io.Writer) error {
	installer, ok := condaInstaller()
	if !ok {
		return fmt.Errorf("%s is not installed: install it, or put micromamba, mamba or conda on PATH "+
			"and Threadkeep will fetch %s from conda-forge", t.Name, strings.Join(t.Packages, " and "))
	}
	fmt.Fprintf(progress, "Installing %s from conda-forge into %s. This happens once.\n", strings.Join(t.Packages, " and "), prefix)
	// An interrupted installation leaves a folder that the installers refuse.
	if err := os.RemoveAll(prefix); err != nil {
		return err
	}
	args := append([]string{"create", "--yes", "--prefix", prefix, "--override-channels", "--channel", "conda-forge"}, t.Packages...)
	if output, err := exec.CommandContext(ctx, installer, args...).CombinedOutput(); err != nil {
		return fmt.Errorf("install %s with %s: %w\n%s", t.Name, installer, err, lastLines(output))
	}
	return nil
}

func condaInstaller() (path string, ok bool) {
	// An activated shell often has these as functions only, and names the program in a variable.
	for _, name := range []string{"micromamba", "mamba", "conda", os.Getenv("MAMBA_EXE"), os.Getenv("CONDA_EXE")} {
		if path, err := exec.LookPath(name); err == nil {
			return path, true
		}
	}
	return "", false
}

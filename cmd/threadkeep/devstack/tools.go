package devstack

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
)

// The tools that Threadkeep runs on.
var (
	PostgresTool = Tool{
		Name:     "Postgres 17 or later with pgvector 0.8.1 or later",
		File:     "bin/postgres",
		Packages: []string{"postgresql=18", "pgvector>=0.8.1"},
		Usual: []string{
			"/usr/lib/postgresql/*/bin/postgres", "/usr/pgsql-*/bin/postgres",
			"/opt/homebrew/opt/postgresql@*/bin/postgres", "/usr/local/opt/postgresql@*/bin/postgres",
		},
		Suitable: suitablePostgres,
	}
	ValkeyTool = Tool{
		Name:     "Valkey 7.2 or later",
		File:     "bin/valkey-server",
		Packages: []string{"valkey-server>=8"},
		Suitable: VersionAtLeast("--version", 7, 2),
	}
	ONNXRuntimeTool = Tool{
		Name:     "ONNX Runtime 1.24 or later (ONNXRUNTIME_LIBRARY names its library)",
		File:     "lib/" + sharedLibrary("onnxruntime"),
		Packages: []string{"onnxruntime-cpp=1.24.2=*cpu*"},
		Usual:    []string{"/usr/lib/*-linux-gnu/libonnxruntime.so", "/usr/lib64/libonnxruntime.so"},
		Suitable: suitableONNXRuntime,
	}
)

func sharedLibrary(name string) string {
	if runtime.GOOS == "darwin" {
		return "lib" + name + ".dylib"
	}
	return "lib" + name + ".so"
}

func suitablePostgres(ctx context.Context, path string) error {
	if err := VersionAtLeast("--version", 17)(ctx, path); err != nil {
		return err
	}
	bin, err := realDir(path)
	if err != nil {
		return err
	}
	shared, err := exec.CommandContext(ctx, filepath.Join(bin, "pg_config"), "--sharedir").Output()
	if err != nil {
		return fmt.Errorf("ask pg_config where its extensions are: %w", err)
	}
	control, err := os.ReadFile(filepath.Join(strings.TrimSpace(string(shared)), "extension", "vector.control"))
	if err != nil {
		return errors.New("it has no pgvector")
	}
	_, declared, _ := strings.Cut(string(control), "default_version")
	if err := atLeast(declared, 0, 8, 1); err != nil {
		return fmt.Errorf("pgvector: %w", err)
	}
	account, err := postgresAccount()
	if err != nil {
		return err
	}
	return account.reach(bin)
}

// suitableONNXRuntime reads the version from the library's longest name, which installers provide
// as a link or a copy. Loading a wrong version to ask it could not be undone.
func suitableONNXRuntime(_ context.Context, path string) error {
	library, err := os.Stat(path)
	if err != nil {
		return err
	}
	names, err := filepath.Glob(filepath.Join(filepath.Dir(path), "libonnxruntime.*[0-9].[0-9]*"))
	if err != nil {
		return err
	}
	for _, name := range names {
		if twin, err := os.Stat(name); err == nil && twin.Size() == library.Size() {
			return atLeast(filepath.Base(name), 1, 24)
		}
	}
	return errors.New("its version is unknown")
}

// VersionAtLeast is a Tool.Suitable that runs the program with the flag that prints its version.
func VersionAtLeast(flag string, minimum ...int) func(ctx context.Context, path string) error {
	return func(ctx context.Context, path string) error {
		output, err := exec.CommandContext(ctx, path, flag).CombinedOutput()
		if err != nil {
			return fmt.Errorf("ask its version: %w", err)
		}
		return atLeast(string(output), minimum...)
	}
}

var versionPattern = regexp.MustCompile(`\d+(\.\d+)*`)

// atLeast compares the first version number in text with minimum.
func atLeast(text string, minimum ...int) error {
	found := versionPattern.FindString(text)
	if found == "" {
		return errors.New("its version is unknown")
	}
	var version []int
	for part := range strings.SplitSeq(found, ".") {
		number, err := strconv.Atoi(part)
		if err != nil {
			return fmt.Errorf("version %s: %w", found, err)
		}
		version = append(version, number)
	}
	if slices.Compare(version, minimum) < 0 {
		return fmt.Errorf("version %s is too old", found)
	}
	return nil
}

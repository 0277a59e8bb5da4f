// Command tool prints the path of a program that development needs, installing it from conda-forge
// if the machine has no suitable copy.
package main

import (
	"context"
	"fmt"
	"maps"
	"os"
	"slices"

	"github.com/threadkeep/threadkeep/cmd/threadkeep/devstack"
	"github.com/threadkeep/threadkeep/test/testenv"
)

var linter = devstack.Tool{
	Name:     "golangci-lint 2.12 or later",
	File:     "bin/golangci-lint",
	Packages: []string{"golangci-lint=2.12.2"},
	Suitable: devstack.VersionAtLeast("--version", 2, 12),
}

var tools = map[string]func(context.Context) (string, error){
	"golangci-lint": func(ctx context.Context) (string, error) { return linter.Find(ctx, os.Stderr) },
	"onnxruntime":   func(ctx context.Context) (string, error) { return devstack.ONNXRuntimeTool.Find(ctx, os.Stderr) },
	"python":        testenv.FindPython,
	"node":          testenv.FindNode,
}

func main() {
	find, known := tools[os.Args[len(os.Args)-1]]
	if !known {
		fmt.Fprintln(os.Stderr, "usage: tool NAME, where NAME is one of", slices.Sorted(maps.Keys(tools)))
		os.Exit(2)
	}
	path, err := find(context.Background())
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	fmt.Println(path)
}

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
)

var tools = map[string]devstack.Tool{
	"golangci-lint": {
		Name:     "golangci-lint 2.12 or later",
		File:     "bin/golangci-lint",
		Packages: []string{"golangci-lint=2.12.2"},
		Suitable: devstack.VersionAtLeast("--version", 2, 12),
	},
	"onnxruntime": devstack.ONNXRuntimeTool,
}

func main() {
	tool, known := tools[os.Args[len(os.Args)-1]]
	if !known {
		fmt.Fprintln(os.Stderr, "usage: tool NAME, where NAME is one of", slices.Sorted(maps.Keys(tools)))
		os.Exit(2)
	}
	path, err := tool.Find(context.Background(), os.Stderr)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	fmt.Println(path)
}

// Package version names the running release.
package version

import "runtime/debug"

// release is set by `make dist` with -ldflags -X.
var release string

// String returns the release, or the module's version after `go install`, or "dev".
func String() string {
	if release != "" {
		return release
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "dev"
}

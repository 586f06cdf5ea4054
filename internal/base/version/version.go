// Package version names this build.
package version

import "runtime/debug"

// release is set by the Makefile.
var release string

// String returns the release or, failing that, what Go stamped from the repository: its tag, or its commit and date.
func String() string {
	if release != "" {
		return release
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "devel"
}

// Package version names this build.
package version

import "runtime/debug"

// String returns the version that Go stamped from the repository: its tag, or its commit and date.
func String() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "devel"
}

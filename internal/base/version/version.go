// Package version says which version of ncclbench this binary is.
package version

import "runtime/debug"

// release is set by the Makefile.
var release string

// String returns the release, if the Makefile set one. Otherwise it returns the version that Go
// recorded from the repository: a tag, or a commit and its date. With neither, it returns "devel".
func String() string {
	if release != "" {
		return release
	}
	info, ok := debug.ReadBuildInfo()
	if !ok || info.Main.Version == "" || info.Main.Version == "(devel)" {
		return "devel"
	}
	return info.Main.Version
}

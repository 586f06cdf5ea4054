package native

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// ReserveStdout returns a private copy of standard output, and sends whatever
// libraries print there to standard error. A closed pipe behind the copy is a
// write error, where on descriptor 1 it would be a silent SIGPIPE.
func ReserveStdout() (*os.File, error) {
	private, err := unix.FcntlInt(uintptr(unix.Stdout), unix.F_DUPFD_CLOEXEC, 0)
	if err == nil {
		err = unix.Dup3(unix.Stderr, unix.Stdout, 0)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot use standard output: %w", err)
	}
	// Go exits without flushing C's buffers.
	process.Func("setlinebuf").Call(*(*uintptr)(process.Symbol("stdout").pointer()))
	return os.NewFile(uintptr(private), "standard output"), nil
}

// DistrustCurrentFolder restarts the program if LD_LIBRARY_PATH names the
// current folder, as a stray colon does. The loader reads the variable only at
// start, and would take any library, or its dependencies, from there.
func DistrustCurrentFolder() error {
	const variable = "LD_LIBRARY_PATH"
	folders := filepath.SplitList(strings.ReplaceAll(os.Getenv(variable), ";", ":"))
	kept := slices.DeleteFunc(slices.Clone(folders), func(folder string) bool { return filepath.Clean(folder) == "." })
	if len(kept) == len(folders) {
		return nil
	}
	self, err := os.Executable()
	if err == nil {
		err = os.Setenv(variable, strings.Join(kept, ":"))
	}
	if err == nil {
		err = syscall.Exec(self, os.Args, os.Environ())
	}
	return fmt.Errorf("cannot restart without the current folder in %s: %w", variable, err)
}

// SetDefault sets an environment variable, for Go and C alike, unless the user has.
func SetDefault(name, value string) {
	if _, set := os.LookupEnv(name); !set {
		_ = os.Setenv(name, value) // it fails only on a malformed name
	}
}

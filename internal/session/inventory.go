package session

import (
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"strings"

	"ncclbench/internal/base/exit"
	"ncclbench/internal/base/version"
	"ncclbench/internal/cuda"
	"ncclbench/internal/job/launcher"
	"ncclbench/internal/mpi"
	"ncclbench/internal/nccl"
)

// WriteInventory says which libraries a session would load, and starts none of
// them. A missing library is only an error if the user named it.
func WriteInventory(w io.Writer, mpiLibrary, ncclLibrary string) error {
	var out strings.Builder
	var named []error
	fmt.Fprintf(&out, "ncclbench %s (%s, %s/%s)\n", version.String(), runtime.Version(), runtime.GOOS, runtime.GOARCH)
	line := func(label, name string, err error, found func() (version any, path string)) {
		if err == nil {
			version, path := found()
			fmt.Fprintf(&out, "%-8s%s, from %s\n", label, version, path)
			return
		}
		fmt.Fprintf(&out, "%-8s%s\n", label, strings.ReplaceAll(err.Error(), "\n", "\n        "))
		if name != "" {
			named = append(named, err)
		}
	}
	m, err := mpi.Load(mpiLibrary, launcher.Detect(os.Getenv))
	line("MPI:", mpiLibrary, err, func() (any, string) { return m.Version, m.Path })
	d, err := cuda.Load()
	line("Driver:", "", err, func() (any, string) { return d.Version, d.Path })
	n, err := nccl.Load(ncclLibrary)
	line("NCCL:", ncclLibrary, err, func() (any, string) { return n.Version, n.Path })
	if _, err := io.WriteString(w, out.String()); err != nil {
		return err
	}
	return exit.Silently(exit.CodeOf(errors.Join(named...)))
}

package gpu

import (
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"ncclbench/internal/native"
)

// useLocalKernelCache has the driver keep compiled kernels on this host.
// By default it keeps them in ~/.nv. On a cluster that is often a shared disk,
// where thousands of ranks would lock and write one file at the same moment.
func useLocalKernelCache() {
	if os.Getenv("CUDA_CACHE_PATH") != "" {
		return
	}
	// TMPDIR is not used, since batch systems often point it at a shared disk too.
	folder := filepath.Join("/tmp", fmt.Sprint("ncclbench-kernels-", os.Getuid()))
	_ = os.Mkdir(folder, 0o700) // it may exist already
	// The driver runs what it finds in the cache, so no other user may be able to write there.
	var status unix.Stat_t
	if unix.Lstat(folder, &status) == nil && status.Mode&^unix.S_ISGID == unix.S_IFDIR|0o700 && int(status.Uid) == os.Getuid() {
		native.SetDefault("CUDA_CACHE_PATH", folder)
	} else {
		native.SetDefault("CUDA_CACHE_DISABLE", "1")
	}
}

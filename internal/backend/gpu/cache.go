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
	// The driver runs what it finds in the cache, so other users must not be able to write there.
	if isPrivateFolder(folder) {
		native.SetDefault("CUDA_CACHE_PATH", folder)
	} else {
		native.SetDefault("CUDA_CACHE_DISABLE", "1")
	}
}

// isPrivateFolder reports whether path is a folder, not a link, that only this user can use.
func isPrivateFolder(path string) bool {
	var status unix.Stat_t
	if err := unix.Lstat(path, &status); err != nil {
		return false
	}
	mode := status.Mode &^ unix.S_ISGID
	return mode == unix.S_IFDIR|0o700 && int(status.Uid) == os.Getuid()
}

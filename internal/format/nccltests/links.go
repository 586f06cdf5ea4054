package nccltests

import (
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"

	"ncclbench/internal/base/exit"
	"ncclbench/internal/collective"
)

// MakeLinks links each of nccl-tests' program names in a folder to the running
// binary, and returns their number. It changes nothing if a name is taken by a real file.
func MakeLinks(folder string) (int, error) {
	target, err := os.Executable()
	if err != nil {
		return 0, err
	}
	if err := os.MkdirAll(folder, 0o777); err != nil {
		return 0, exit.Usagef("%v", err)
	}
	// Beside the binary the links are relative, so that the folder can be moved or packed.
	here, _ := os.Stat(folder)
	if home, err := os.Stat(filepath.Dir(target)); err == nil && os.SameFile(here, home) {
		target = filepath.Base(target)
	}
	var paths []string
	for _, c := range collective.All {
		if c.Program != "" {
			paths = append(paths, filepath.Join(folder, c.Program), filepath.Join(folder, c.Program+"_mpi"))
		}
	}
	for _, path := range paths {
		if info, err := os.Lstat(path); err == nil && info.Mode()&fs.ModeSymlink == 0 {
			return 0, exit.Usagef("%s exists and is not a link; move it away, or choose another folder", path)
		}
	}
	for _, path := range paths {
		if err := renameio.Symlink(target, path); err != nil {
			return 0, exit.Usagef("%v", err)
		}
	}
	return len(paths), nil
}

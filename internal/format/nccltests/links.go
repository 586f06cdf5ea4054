package nccltests

import (
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"

	"ncclbench/internal/base/exit"
	"ncclbench/internal/collective"
)

// MakeLinks fills a folder with links to the running binary, one for each program name of
// nccl-tests, and returns the number of links. It changes nothing if a real file has such a name.
func MakeLinks(folder string) (int, error) {
	target, err := os.Executable()
	if err != nil {
		return 0, err
	}
	if err := os.MkdirAll(folder, 0o777); err != nil {
		return 0, exit.Usagef("%v", err)
	}
	// In the binary's own folder the links are relative, so that the folder can be moved or packed.
	linkFolder, _ := os.Stat(folder)
	binaryFolder, err := os.Stat(filepath.Dir(target))
	if err == nil && os.SameFile(linkFolder, binaryFolder) {
		target = filepath.Base(target)
	}
	var paths []string
	for _, c := range collective.All {
		if c.Program != "" {
			path := filepath.Join(folder, c.Program)
			paths = append(paths, path, path+"_mpi")
		}
	}
	for _, path := range paths {
		if info, err := os.Lstat(path); err == nil && info.Mode()&fs.ModeSymlink == 0 {
			return 0, exit.Usagef(
				"%s exists and is not a link; move it away, or choose another folder", path)
		}
	}
	for _, path := range paths {
		if err := renameio.Symlink(target, path); err != nil {
			return 0, exit.Usagef("%v", err)
		}
	}
	return len(paths), nil
}

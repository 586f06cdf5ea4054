// Package outfile writes the files that users ask for, whole or not at all.
package outfile

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
)

// Write replaces the file at path with what write produces, atomically. A device
// or a pipe, which cannot be replaced, is written to directly.
func Write(path string, write func(io.Writer) error) error {
	if IsStream(path) {
		file, err := os.OpenFile(path, os.O_WRONLY, 0)
		if err != nil {
			return failure(path, err)
		}
		return failure(path, errors.Join(write(file), file.Close()))
	}
	return replace(path, func(file *renameio.PendingFile) error {
		if err := write(file); err != nil {
			return err
		}
		return file.CloseAtomicallyReplace()
	})
}

// Probe returns the error that Write would meet in starting, and changes nothing.
func Probe(path string) error {
	if IsStream(path) {
		return nil
	}
	return replace(path, func(file *renameio.PendingFile) error {
		_, err := file.WriteString("\n") // a full disk still takes an empty file
		return err
	})
}

// IsStream reports whether path is a device or a pipe.
func IsStream(path string) bool {
	info, err := os.Stat(path)
	return err == nil && !info.Mode().IsRegular() && !info.IsDir()
}

func replace(path string, use func(*renameio.PendingFile) error) error {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return failure(path, errors.New("it is a folder"))
	}
	target := path
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		target = resolved // keep a link, and replace what it points to
	}
	file, err := renameio.NewPendingFile(target, renameio.WithTempDir(filepath.Dir(target)),
		renameio.WithPermissions(0o666), renameio.WithExistingPermissions())
	if err != nil {
		return failure(path, err)
	}
	return failure(path, errors.Join(use(file), file.Cleanup()))
}

// failure names the user's path, not the temporary file's.
func failure(path string, err error) error {
	if err == nil {
		return nil
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return fmt.Errorf("cannot write %s: %w", path, err)
}

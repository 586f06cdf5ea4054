// Package outfile writes the files that users ask for, completely or not at all.
//
// The content goes to a temporary file in the same folder, which is then renamed. So a reader never
// sees half a file, and a failed write leaves the old file as it was. A stream (a device or a pipe,
// such as /dev/stdout) cannot be replaced, so it is written to directly.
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

// Write replaces the file at path with what write produces. It is atomic unless path is a stream.
func Write(path string, write func(io.Writer) error) error {
	if IsStream(path) {
		file, err := os.OpenFile(path, os.O_WRONLY, 0)
		if err != nil {
			return writeError(path, err)
		}
		return writeError(path, errors.Join(write(file), file.Close()))
	}
	return withTempFile(path, func(file *renameio.PendingFile) error {
		if err := write(file); err != nil {
			return err
		}
		return file.CloseAtomicallyReplace()
	})
}

// Probe checks that Write could start to write to path, and changes nothing.
// It lets a command fail before it measures, not after.
func Probe(path string) error {
	if IsStream(path) {
		return nil
	}
	return withTempFile(path, func(file *renameio.PendingFile) error {
		_, err := file.WriteString("\n") // an empty file would fit even on a full disk
		return err
	})
}

// IsStream reports whether path is a device or a pipe.
func IsStream(path string) bool {
	info, err := os.Stat(path)
	return err == nil && !info.Mode().IsRegular() && !info.IsDir()
}

// withTempFile calls use with a temporary file that can replace path.
// It removes the temporary file afterwards, unless use has renamed it.
func withTempFile(path string, use func(*renameio.PendingFile) error) error {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return writeError(path, errors.New("it is a folder"))
	}
	target := followLinks(path) // keep a symbolic link, and replace the file that it points to
	file, err := renameio.NewPendingFile(target,
		renameio.WithTempDir(filepath.Dir(target)),
		renameio.WithPermissions(0o666),
		renameio.WithExistingPermissions(),
	)
	if err != nil {
		return writeError(path, err)
	}
	return writeError(path, errors.Join(use(file), file.Cleanup()))
}

// writeError describes err with the path that the user gave, not the path of the temporary file.
// It returns nil for nil.
func writeError(path string, err error) error {
	if err == nil {
		return nil
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return fmt.Errorf("cannot write %s: %w", path, err)
}

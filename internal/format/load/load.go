// Package load opens saved launches, in any form that ncclbench reads: its own
// result files, and the text logs and JSON files of nccl-tests. The content
// decides the form, not the file's name.
package load

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"ncclbench/internal/base/exit"
	"ncclbench/internal/collective"
	"ncclbench/internal/format/nccltests"
	"ncclbench/internal/result"
)

// Options adjust how files are read. The zero value is ready to use.
type Options struct {
	// Collective is that of logs which name none. Without it, a file's name is searched for one.
	Collective *collective.Collective
	// SkipSamples leaves out each row's samples, which are much of the time and memory that reading takes.
	SkipSamples bool
	// Skipped is told of each entry of a folder that is passed over.
	Skipped func(path string)
}

// Paths reads files, and the files directly inside folders, in order. Every
// path must hold a launch. Errors name the file and carry the exit code for bad input.
func Paths(paths []string, options Options) ([]result.Launch, error) {
	var all []result.Launch
	for _, path := range paths {
		read := file
		if info, err := os.Stat(path); err == nil && info.IsDir() {
			read = folder
		}
		launches, err := read(path, options)
		if err != nil {
			return nil, exit.Usagef("%v", err)
		}
		all = append(all, launches...)
	}
	return all, nil
}

// outcome is what came of one entry of a folder.
type outcome struct {
	path     string
	launches []result.Launch
	err      error
}

func folder(path string, options Options) ([]result.Launch, error) {
	entries, err := os.ReadDir(path)
	if err != nil {
		return nil, failure(path, err)
	}
	// Hidden files include those that a running launch has yet to rename.
	entries = slices.DeleteFunc(entries, func(entry fs.DirEntry) bool { return strings.HasPrefix(entry.Name(), ".") })
	var all []result.Launch
	found := false
	for _, got := range readEntries(path, entries, options) {
		switch {
		case got.err == nil:
			all, found = append(all, got.launches...), true
		case !errors.Is(got.err, nccltests.ErrNoRun):
			return nil, got.err
		case meantAsLaunch(got.path):
			all = append(all, stillborn(got.path))
		case options.Skipped != nil:
			options.Skipped(got.path)
		}
	}
	if !found {
		return nil, fmt.Errorf("%s: no file directly in this folder is an ncclbench result or output of nccl-tests", path)
	}
	return all, nil
}

// readEntries uses every core, since decoding is most of the time that a comparison takes.
func readEntries(path string, entries []fs.DirEntry, options Options) []outcome {
	outcomes := make([]outcome, len(entries))
	slots := make(chan struct{}, runtime.GOMAXPROCS(0))
	var readers sync.WaitGroup
	for i, entry := range entries {
		slots <- struct{}{}
		readers.Go(func() {
			defer func() { <-slots }()
			got := &outcomes[i]
			got.path, got.err = filepath.Join(path, entry.Name()), nccltests.ErrNoRun
			// Opening a named pipe would wait for ever.
			if info, err := os.Stat(got.path); err != nil || info.Mode().IsRegular() {
				got.launches, got.err = file(got.path, options)
			}
		})
	}
	readers.Wait()
	return outcomes
}

// meantAsLaunch tells the trace of a launch that died at once from a README beside the logs.
func meantAsLaunch(path string) bool {
	info, err := os.Stat(path)
	if err != nil || info.IsDir() {
		return false
	}
	extension := strings.ToLower(filepath.Ext(path))
	return extension == ".log" || extension == ".out" || extension == ".json" && info.Size() == 0
}

func stillborn(path string) result.Launch {
	run := &result.Run{Format: result.Format}
	_ = run.End(errors.New("the file holds no results"))
	return result.Launch{Source: path, Run: run}
}

func file(path string, options Options) ([]result.Launch, error) {
	in, err := os.Open(path)
	if err != nil {
		return nil, failure(path, err)
	}
	defer in.Close()
	options.Collective = cmp.Or(options.Collective, nccltests.CollectiveIn(path))
	runs, err := Read(in, options)
	if err != nil {
		return nil, failure(path, err)
	}
	launches := make([]result.Launch, len(runs))
	for i, run := range runs {
		launches[i] = result.Launch{Source: path, Run: run}
		if len(runs) > 1 {
			launches[i].Source = fmt.Sprintf("%s#%d", path, i+1)
		}
	}
	return launches, nil
}

// Read reads the runs in one file's bytes.
func Read(in io.Reader, options Options) ([]*result.Run, error) {
	runs, err := readAnyForm(in, options)
	for _, run := range runs {
		run.CountRanksOfRows()
	}
	return runs, err
}

func readAnyForm(in io.Reader, options Options) ([]*result.Run, error) {
	text := bufio.NewReader(transform.NewReader(bufio.NewReaderSize(in, 1<<18), unicode.BOMOverride(transform.Nop)))
	start, err := text.Peek(text.Size())
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	if bytes.HasPrefix(bytes.TrimSpace(start), []byte("{")) {
		return documents(text, options)
	}
	return nccltests.ReadLog(text, options.Collective)
}

func failure(path string, err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return fmt.Errorf("%s: %w", path, err)
}

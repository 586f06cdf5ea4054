package record

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"

	"ncclbench/internal/base/exit"
	"ncclbench/internal/base/outfile"
	"ncclbench/internal/result"
)

const (
	// checkpointGap is the shortest time between two checkpoints.
	checkpointGap = 250 * time.Millisecond
	// Checkpoints take at most 1/checkpointShare of the time.
	checkpointShare = 20
)

// errNotEnded is the ending that a checkpoint has. It carries the exit code of SIGKILL, because
// only SIGKILL can end a run with no save after the checkpoint.
var errNotEnded = exit.Errorf(exit.Signal(syscall.SIGKILL),
	"the run had not ended when this was saved")

// Target is where a launch is saved.
type Target struct {
	Path string
	// ID distinguishes this launch's file from an older file at the same path.
	ID string
}

// Document makes what a command saves in place of the result, such as a report. write writes the
// document, and measured says whether it contains any measurement.
type Document func(*result.Run) (write func(io.Writer) error, measured bool)

// file is the file that a launch is saved to.
type file struct {
	sync.Mutex
	Target
	document Document
	// claimed is set once this process has checked that it can write the file.
	claimed bool
	// finished is set by the final save. No checkpoint may follow it.
	finished       bool
	nextCheckpoint time.Time
}

// Claim checks now that the file can be written later. It is called on rank 0.
// If the path is a folder, Claim chooses a new file name in it, which starts with label.
func (r *Recorder) Claim(label string) (Target, error) {
	run := r.Snapshot()
	f := r.file
	f.Lock()
	defer f.Unlock()
	f.ID = run.ID
	if f.Path == "" {
		return f.Target, nil
	}
	if namesFolder(f.Path) {
		if err := os.MkdirAll(f.Path, 0o777); err != nil {
			return Target{}, exit.Usagef("--save: %v", err)
		}
		started := run.Started.UTC().Format("20060102-150405")
		f.Path = filepath.Join(f.Path, fmt.Sprintf("%s-%s-%s.json", label, started, run.ID))
	}
	if err := outfile.Probe(f.Path); err != nil {
		return Target{}, exit.Usagef("--save: %v.\nChoose a path that rank 0's host can write", err)
	}
	f.claimed = true
	return f.Target, nil
}

// namesFolder reports whether a path is an existing folder, or ends in a slash.
func namesFolder(path string) bool {
	info, err := os.Stat(path)
	isFolder := err == nil && info.IsDir()
	return isFolder || strings.HasSuffix(path, "/")
}

// SetTarget tells this process where rank 0 saves, in case it has to report in place of rank 0.
func (r *Recorder) SetTarget(target Target) {
	r.file.Lock()
	defer r.file.Unlock()
	r.file.Target = target
}

// Amend writes the true ending into rank 0's last checkpoint, if this host can see the file.
// It also shows the failure in the views that need it. It returns the error to show to the user.
func (r *Recorder) Amend(ending error) error {
	run := r.Snapshot()
	shown := r.file.amend(run.WrongData, ending)
	_ = run.End(shown) // sets the status; shown already starts with any wrong data
	r.viewMutex.Lock()
	defer r.viewMutex.Unlock()
	r.showFailure(run)
	return shown
}

// amend saves the ending in the last checkpoint, and returns the error to show to the user.
func (f *file) amend(wrongData string, ending error) error {
	f.Lock()
	defer f.Unlock()
	saved := f.readCheckpoint()
	if saved == nil {
		return exit.LeadWithWrongData(wrongData, ending)
	}
	saved.WrongData = cmp.Or(saved.WrongData, wrongData)
	ending = saved.End(ending)
	if err := outfile.Write(f.Path, saved.Write); err != nil {
		return addWriteError(ending, err)
	}
	return ending
}

// readCheckpoint returns the saved result, or nil if the file is not a result of this launch.
func (f *file) readCheckpoint() *result.Run {
	hasTarget := f.ID != "" && f.Path != ""
	if !hasTarget || f.document != nil || outfile.IsStream(f.Path) {
		return nil
	}
	var saved result.Run
	text, _ := os.ReadFile(f.Path) // after an error, Unmarshal fails too
	err := json.Unmarshal(text, &saved)
	if err != nil || saved.ID != f.ID {
		return nil
	}
	return &saved
}

// checkpoint saves the run so far, if a save is due or urgent.
func (f *file) checkpoint(run *result.Run, urgent bool) error {
	f.Lock()
	defer f.Unlock()
	tooSoon := !urgent && time.Now().Before(f.nextCheckpoint)
	if f.finished || tooSoon || outfile.IsStream(f.Path) {
		return nil
	}
	started := time.Now()
	err := f.write(run)
	f.nextCheckpoint = time.Now().Add(max(checkpointGap, checkpointShare*time.Since(started)))
	return err
}

// finish makes the final save.
func (f *file) finish(run *result.Run) error {
	f.Lock()
	defer f.Unlock()
	f.finished = true
	return f.write(run)
}

// write saves the run, but never replaces an existing file with a run that measured nothing.
// The caller must have locked f.
func (f *file) write(run *result.Run) error {
	if !f.claimed {
		return nil
	}
	write := run.Write
	measured := len(run.Results) > 0
	if f.document != nil {
		write, measured = f.document(run)
	}
	_, err := os.Lstat(f.Path)
	exists := err == nil
	isEmpty := !measured && run.WrongData == ""
	if exists && isEmpty && !outfile.IsStream(f.Path) {
		return nil
	}
	return outfile.Write(f.Path, write)
}

package record

import (
	"cmp"
	"encoding/json"
	"io"
	"os"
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
	// claim is nil until this process has saved the first record.
	claim *claim
	// finished is set by the final save. No checkpoint may follow it.
	finished       bool
	nextCheckpoint time.Time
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
	if f.claim == nil || f.finished || tooSoon || outfile.IsStream(f.Path) {
		return nil
	}
	started := time.Now()
	write, _ := f.content(run)
	err := outfile.Write(f.Path, write)
	f.nextCheckpoint = time.Now().Add(max(checkpointGap, checkpointShare*time.Since(started)))
	return err
}

// finish makes the final save.
func (f *file) finish(run *result.Run) error {
	f.Lock()
	defer f.Unlock()
	f.finished = true
	if f.claim == nil {
		return nil
	}
	write, measured := f.content(run)
	err := outfile.Write(f.Path, write)
	f.claim.settle(err == nil && measured && run.Finished())
	return err
}

// content returns the function that writes the file, and whether the file has any measurement.
func (f *file) content(run *result.Run) (write func(io.Writer) error, measured bool) {
	if f.document != nil {
		return f.document(run)
	}
	return run.Write, len(run.Results) > 0
}

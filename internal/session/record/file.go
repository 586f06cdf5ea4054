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
	// Checkpoints are at least checkpointGap apart, and take at most one part in checkpointShare of the time.
	checkpointGap   = 250 * time.Millisecond
	checkpointShare = 20
)

// notEnded is the ending in a checkpoint. If that is the last save, only SIGKILL can have ended the run.
var notEnded = exit.Errorf(exit.Signal(syscall.SIGKILL), "the run had not ended when this was saved")

// Target is where a launch is saved.
type Target struct {
	Path string
	// ID tells this launch's file from an older one at the same path.
	ID string
}

// Document makes what a command saves in place of the result file, and says whether it holds any measurement.
type Document func(*result.Run) (write func(io.Writer) error, measured bool)

type file struct {
	sync.Mutex
	Target
	document Document
	claimed  bool
	finished bool
	due      time.Time
}

// Claim is called on rank 0. It picks a fresh name if the path is a folder, and
// makes sure now that the file can be written later.
func (r *Recorder) Claim(label string) (Target, error) {
	f, run := r.file, r.Snapshot()
	f.Lock()
	defer f.Unlock()
	f.ID = run.ID
	if f.Path == "" {
		return f.Target, nil
	}
	if info, err := os.Stat(f.Path); strings.HasSuffix(f.Path, "/") || err == nil && info.IsDir() {
		if err := os.MkdirAll(f.Path, 0o777); err != nil {
			return Target{}, exit.Usagef("--save: %v", err)
		}
		f.Path = filepath.Join(f.Path, fmt.Sprintf("%s-%s-%s.json", label, run.Started.UTC().Format("20060102-150405"), run.ID))
	}
	if err := outfile.Probe(f.Path); err != nil {
		return Target{}, exit.Usagef("--save: %v.\nChoose a path that rank 0's host can write", err)
	}
	f.claimed = true
	return f.Target, nil
}

// Follow tells another process where rank 0 saves, in case it has to report in rank 0's place.
func (r *Recorder) Follow(target Target) {
	r.file.Lock()
	defer r.file.Unlock()
	r.file.Target = target
}

// Amend gives rank 0's last checkpoint the true ending, if this host can see it.
// It returns the ending that the user must see.
func (r *Recorder) Amend(ending error) error {
	f, wrongData := r.file, r.Snapshot().WrongData
	f.Lock()
	defer f.Unlock()
	saved := f.readCheckpoint()
	if saved == nil {
		return exit.LeadWithWrongData(wrongData, ending)
	}
	saved.WrongData = cmp.Or(saved.WrongData, wrongData)
	ending = saved.End(ending)
	if err := outfile.Write(f.Path, saved.Write); err != nil {
		return worse(ending, err)
	}
	return ending
}

// readCheckpoint returns nil unless the file holds a result of this launch.
func (f *file) readCheckpoint() *result.Run {
	if f.ID == "" || f.Path == "" || f.document != nil || outfile.IsStream(f.Path) {
		return nil
	}
	var saved result.Run
	text, _ := os.ReadFile(f.Path) // a file that cannot be read is no checkpoint
	if json.Unmarshal(text, &saved) != nil || saved.ID != f.ID {
		return nil
	}
	return &saved
}

// checkpoint saves the run so far, if a save is due or urgent.
func (f *file) checkpoint(run *result.Run, urgent bool) error {
	f.Lock()
	defer f.Unlock()
	if f.finished || !urgent && time.Now().Before(f.due) || outfile.IsStream(f.Path) {
		return nil
	}
	started := time.Now()
	err := f.write(run)
	f.due = time.Now().Add(max(checkpointGap, checkpointShare*time.Since(started)))
	return err
}

func (f *file) finish(run *result.Run) error {
	f.Lock()
	defer f.Unlock()
	f.finished = true
	return f.write(run)
}

// write never puts a run that measured nothing in the place of an existing file.
func (f *file) write(run *result.Run) error {
	if !f.claimed {
		return nil
	}
	write, measured := run.Write, len(run.Results) > 0
	if f.document != nil {
		write, measured = f.document(run)
	}
	if _, err := os.Lstat(f.Path); err == nil && !measured && run.WrongData == "" && !outfile.IsStream(f.Path) {
		return nil
	}
	return outfile.Write(f.Path, write)
}

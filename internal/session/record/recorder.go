// Package record keeps a launch's result as it grows, shows it and saves it, so
// that whatever ends the launch, the finished rows and the true status survive.
package record

import (
	"cmp"
	"errors"
	"slices"
	"sync"
	"time"

	"ncclbench/internal/base/console"
	"ncclbench/internal/base/exit"
	"ncclbench/internal/result"
)

// MaxRows bounds the rows that an endless run holds.
const MaxRows = 500_000

// Recorder holds one launch's result. Rank 0 fills it; the watchdog may conclude it at any moment.
type Recorder struct {
	views []result.View
	file  *file

	// showing is taken before holding. A stalled pipe may keep it for ever, so saving does without it.
	showing sync.Mutex
	begun   bool
	ended   bool

	holding   sync.Mutex
	run       result.Run
	concluded bool
}

// New returns a recorder for a launch that starts now. save is the value of --save, or empty; document may be nil.
func New(run result.Run, save string, document Document, views ...result.View) *Recorder {
	run.Format, run.Started = result.Format, time.Now()
	_ = run.End(notEnded) // it returns the same error
	return &Recorder{run: run, views: views, file: &file{Target: Target{Path: save}, document: document}}
}

// Update changes the record.
func (r *Recorder) Update(change func(*result.Run)) {
	r.holding.Lock()
	defer r.holding.Unlock()
	if !r.concluded {
		change(&r.run)
	}
}

// Snapshot returns the record as it stands. Its lists must not be changed.
func (r *Recorder) Snapshot() *result.Run {
	r.holding.Lock()
	defer r.holding.Unlock()
	run := r.run
	run.Seconds = time.Since(run.Started).Seconds()
	return &run
}

// Note tells the user something at once, and keeps it. A repeat is dropped.
func (r *Recorder) Note(text string) {
	fresh := false
	r.Update(func(run *result.Run) {
		if fresh = !slices.Contains(run.Notes, text); fresh {
			run.Notes = append(run.Notes, text)
		}
	})
	if fresh {
		console.Note(text)
	}
}

// WrongData keeps the description of the first wrong data, which leads whatever ending follows.
// In the process of rank 0 it also tells the user, and saves at once: the job may be killed next.
func (r *Recorder) WrongData(description string, first bool) {
	r.Update(func(run *result.Run) {
		run.WrongData = description
		_ = run.End(notEnded) // only the record needs this ending
	})
	if first {
		console.Note("a data check has failed. The details follow when the run ends")
		_ = r.file.checkpoint(r.Snapshot(), true) // the last write meets the same error, and reports it
	}
}

// Add keeps and shows finished rows, and saves them if a save is due.
func (r *Recorder) Add(rows []result.Row) error {
	r.showing.Lock()
	defer r.showing.Unlock()
	added := false
	r.Update(func(run *result.Run) {
		if added = true; len(run.Results) >= MaxRows {
			// Keep whole cycles, so that what is left still reads as a sweep.
			cycle := run.Results[len(run.Results)/2].Cycle
			first := slices.IndexFunc(run.Results, func(row result.Row) bool { return row.Cycle == cycle })
			run.Results, run.DroppedRows = slices.Clone(run.Results[first:]), run.DroppedRows+first
		}
		run.Results = append(run.Results, rows...)
	})
	if !added {
		return nil
	}
	run := r.Snapshot()
	return errors.Join(r.file.checkpoint(run, false), r.show(run, func(view result.View) error { return view.Rows(run, rows) }))
}

// show begins the views if need be, and applies step to each.
func (r *Recorder) show(run *result.Run, step func(result.View) error) error {
	var errs []error
	for _, view := range r.views {
		if !r.begun {
			errs = append(errs, view.Begin(run))
		}
		errs = append(errs, step(view))
	}
	r.begun = true
	return cmp.Or(errs...)
}

// Conclude records how the launch ended, saves it and ends the views. It returns the ending
// that the user must see. A later call can only change the saved status.
func (r *Recorder) Conclude(ending error) error {
	run, shown, err := r.end(ending)
	if err != nil {
		ending = worse(ending, err)
		run, shown, _ = r.end(ending)
	}
	r.showing.Lock()
	defer r.showing.Unlock()
	if r.ended {
		return shown
	}
	r.ended = true
	err = r.show(run, func(view result.View) error { return view.End(run) })
	if err != nil && exit.CodeOf(ending) != exit.Machine {
		_, shown, _ = r.end(worse(ending, err)) // a second failure to write would add nothing
	}
	return shown
}

// end saves the run with an ending. It returns that ending as the user must see it, and any failure to save.
func (r *Recorder) end(ending error) (run *result.Run, shown, err error) {
	r.holding.Lock()
	r.concluded = true
	shown = r.run.End(ending)
	r.holding.Unlock()
	run = r.Snapshot()
	return run, shown, r.file.finish(run)
}

// worse adds a failure to write to an ending, whose own code comes first.
func worse(ending, writing error) error {
	return exit.From(errors.Join(ending, writing))
}

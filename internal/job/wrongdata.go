package job

import (
	"fmt"
	"os"
)

// ReportWrongData makes sure that whoever reports the end of the job knows of wrong data.
// It goes through the watchdogs, since the job may hang before the ranks' next exchange.
// Only the first report of a process counts.
func (t *Team) ReportWrongData(description string) {
	if !t.watch.spreadWrongData(description) {
		// If the job now hangs, this line is the only trace.
		fmt.Fprintln(os.Stderr, "note:", description)
	}
}

// learnWrongData keeps the first description that this process hears, and reports whether this is it.
func (w *watchdog) learnWrongData(description string) bool {
	if description == "" || !w.wrongData.CompareAndSwap(nil, &description) {
		return false
	}
	if w.job.OnWrongData != nil {
		w.job.OnWrongData(description, w.job.Index == 0)
	}
	return true
}

// spreadWrongData passes a description towards process 0. It returns false if it could not.
// All ranks often see the same fault at once, so each tells its relay, which passes on only the first.
func (w *watchdog) spreadWrongData(description string) bool {
	own := w.job.Index
	if !w.learnWrongData(description) || own == 0 {
		return true
	}
	if w.unwatched.Load() {
		return false
	}
	r := request{WrongData: description}
	if relay := relayOf(own); relay != own && relay != 0 {
		if _, err := w.ask(relay, r, answerWithin); err == nil {
			return true
		}
	}
	_, err := w.ask(0, r, answerWithin)
	return err == nil
}

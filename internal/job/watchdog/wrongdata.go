package watchdog

import "ncclbench/internal/base/console"

// ReportWrongData makes sure that whoever reports the end of the job knows of wrong data.
// It goes through the watchdogs, since the job may hang before the ranks' next exchange.
// Only the first report of a process counts.
func (w *Watchdog) ReportWrongData(description string) {
	if !w.spreadWrongData(description) {
		// If the job now hangs, this line is the only trace.
		console.Note(description)
	}
}

// learnWrongData keeps the first description that this process hears, and reports whether this is it.
func (w *Watchdog) learnWrongData(description string) bool {
	if description == "" || !w.wrongData.CompareAndSwap(nil, &description) {
		return false
	}
	if w.config.OnWrongData != nil {
		w.config.OnWrongData(description, w.index == 0)
	}
	return true
}

// spreadWrongData passes a description towards process 0. It returns false if it could not.
// All ranks often see the same fault at once, so each tells its relay, which passes on only the first.
func (w *Watchdog) spreadWrongData(description string) bool {
	own := w.index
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

package watchdog

import "ncclbench/internal/base/console"

// ReportWrongData makes sure that the process that reports the ending knows about wrong data.
// The report goes through the watchdogs, because the job may hang before the ranks' next exchange.
// Only the first report in each process counts.
func (w *Watchdog) ReportWrongData(description string) {
	delivered := w.spreadWrongData(description)
	if !delivered {
		// If the job now hangs, this line is the only trace.
		console.Note(description)
	}
}

// learnWrongData keeps the first description of wrong data that reaches this process.
// It reports whether this description was the first.
func (w *Watchdog) learnWrongData(description string) bool {
	if description == "" {
		return false
	}
	isNew := w.wrongData.CompareAndSwap(nil, &description)
	if isNew && w.config.OnWrongData != nil {
		w.config.OnWrongData(description, w.index == 0)
	}
	return isNew
}

// spreadWrongData passes a description towards process 0. It returns false if that failed.
// Often all ranks see wrong data at once. So each process tells its relay, and the relay passes on
// only the first description.
func (w *Watchdog) spreadWrongData(description string) bool {
	isNew := w.learnWrongData(description)
	if !isNew || w.index == 0 {
		return true
	}
	if w.unwatched.Load() {
		return false
	}
	r := request{WrongData: description}
	if relay := relayOf(w.index); relay != w.index && relay != 0 {
		if _, err := w.ask(relay, r, answerTimeout); err == nil {
			return true
		}
	}
	_, err := w.ask(0, r, answerTimeout)
	return err == nil
}

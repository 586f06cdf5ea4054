package watchdog

import (
	"fmt"
	"os"
	"time"

	"ncclbench/internal/base/console"
	"ncclbench/internal/base/exit"
)

const (
	// concludeWithin bounds the last writes, which may be to a stalled pipe or file system.
	concludeWithin = 8 * time.Second
	// launcherNeeds is how long a launcher may take to end the other processes after one exits.
	launcherNeeds = 2500 * time.Millisecond
)

// event is a reason to end the job. With no field set, it is a stall.
type event struct {
	Fault *exit.Error `json:",omitempty"`
	// Lost is a process whose connection closed without a goodbye.
	Lost *int `json:",omitempty"`
}

// Fail ends the job because of an error in this process. It does not return.
func (w *Watchdog) Fail(fault *exit.Error) { w.raise(event{Fault: fault}) }

// Leave says that the job has been reported in good order, with this code.
// From now on, the exit of another process is not taken for a death.
func (w *Watchdog) Leave(code exit.Code) {
	w.outcome.Store(&code)
	w.ring.leave()
}

// raise ends the job, and does not return.
func (w *Watchdog) raise(e event) {
	if !w.connected.Load() {
		w.EndUnconnected(e.Fault)
	}
	// The process that was told may itself die before it reports.
	for range 3 {
		w.tellLeader(e)
		time.Sleep(answerWithin * 2)
	}
	w.judge(e)
	select {}
}

func (w *Watchdog) raiseStall() {
	if !w.connected.Load() {
		w.EndUnconnected(exit.Errorf(exit.Timeout, "timed out after %s while %s; the ranks had not met, so the one that is missing is unknown.\n"+
			"Check that every host runs a plain MPI program, or allow more time with -T", w.deadline(), w.phase().Name))
	}
	w.tellLeader(event{})
}

// tellLeader passes an event to the lowest process that answers, which may be this one.
func (w *Watchdog) tellLeader(e event) {
	if w.ended.Load() {
		return
	}
	if w.unwatched.Load() {
		time.Sleep(turn(w.index))
	} else if leader := w.lowestAnswering(); leader < w.index {
		_, _ = w.ask(leader, request{Event: &e}, answerWithin) // the caller tries again
		return
	}
	w.judge(e)
}

// turn is how long a process that can reach no other waits for a lower one to end the job.
func turn(process int) time.Duration { return time.Duration(min(process, 2)) * launcherNeeds }

// judge finds out what is behind an event, and ends the job unless it is only slow.
func (w *Watchdog) judge(e event) {
	if e.Fault == nil && e.Lost == nil {
		if !w.reporting.TryLock() {
			return // the question is being looked into
		}
	} else {
		w.reporting.Lock()
	}
	defer w.reporting.Unlock()
	if err := w.diagnose(e); err != nil && !w.ended.Swap(true) {
		w.endAbruptly(w.conclude(err))
	}
}

func (w *Watchdog) diagnose(e event) error {
	switch {
	case w.ended.Load():
		return nil
	case e.Fault != nil && w.unwatched.Load():
		return e.Fault
	case e.Lost != nil, e.Fault != nil && e.Fault.Code.IsSignal():
		if w.index != 0 {
			w.rollCall(answerWithin / 8) // only process 0 is told of wrong data as it happens
		}
		if e.Lost != nil {
			return lostError(w.roster.WhereProcesses(*e.Lost), w.phase())
		}
		return e.Fault
	case e.Fault != nil:
		// A broken connection is often the first sign that another process died.
		if gone := w.rollCall(answerWithin / 8).gone; len(gone) > 0 && !w.phase().Last {
			return lostError(w.roster.WhereProcesses(gone...), w.phase())
		}
		return e.Fault
	case w.unwatched.Load():
		return exit.Errorf(exit.Timeout, "timed out: %s made no progress for %s while %s; the ranks cannot call each other, so the cause is unknown",
			w.roster.WhereProcesses(w.index), w.deadline(), w.phase().Name)
	}
	return w.rollCall(answerWithin).stallError(w.roster, w.phase(), w.deadline())
}

// conclude reports err, and exits even if the report cannot be written.
func (w *Watchdog) conclude(err error) exit.Code {
	time.AfterFunc(concludeWithin, func() {
		err := exit.LeadWithWrongData(w.state().WrongData, err)
		go console.Error(fmt.Errorf("%w\nThe output could not be written in %s", err, concludeWithin))
		time.Sleep(lookEvery)
		os.Exit(int(exit.CodeOf(err)))
	})
	final := w.config.Conclude(err, w.isFirst())
	console.Error(final)
	return exit.CodeOf(final)
}

// isFirst reports whether this process holds rank 0. That is MPI's rank 0, which need not be
// the launcher's. The launcher's only stands in for it if the processes never met.
func (w *Watchdog) isFirst() bool {
	if w.connected.Load() {
		return w.index == 0
	}
	return w.config.Launcher.Rank == 0
}

// ConcludeInOrder leaves the watchdog on duty, since the writes and the shutdown may yet hang.
func (w *Watchdog) ConcludeInOrder(err error) exit.Code {
	err = w.config.Conclude(err, true)
	if w.ended.Load() {
		select {} // an abrupt end came first, and will exit
	}
	console.Error(err)
	return exit.CodeOf(err)
}

// endAbruptly stops every process, without MPI's shutdown, which needs them all.
func (w *Watchdog) endAbruptly(code exit.Code) {
	w.ring.leave()
	if !w.unwatched.Load() {
		// A stopped process is told too: it finds the message when the launcher wakes it to end it.
		w.askAll(request{End: code}, answerWithin/8)
	}
	if !code.IsSignal() && w.exchange.Abort(code) {
		time.Sleep(launcherNeeds)
	}
	os.Exit(int(code))
}

// obey ends this process after another has reported.
func (w *Watchdog) obey(code exit.Code) {
	if w.ended.Swap(true) {
		return
	}
	w.ring.leave()
	// An exit before the reporter's would make some launchers kill it, and lose its code.
	time.AfterFunc(answerWithin/4, func() { os.Exit(int(code)) })
}

// EndUnconnected ends a process that has not met the others, each of which may
// be about to say the same. It does not return.
func (w *Watchdog) EndUnconnected(err error) {
	if w.ended.Swap(true) {
		select {}
	}
	code, by := exit.CodeOf(err), w.config.Launcher
	speaks := by.Rank == 0
	switch {
	case code == exit.Timeout:
		speaks = true
		time.Sleep(turn(by.Rank))
	case !code.IsSignal() && !speaks:
		// The fault may be this host's alone. If it is rank 0's too, the launcher ends the wait.
		speaks = by.LocalRank == 0
		time.Sleep(launcherNeeds)
	}
	if speaks {
		code = w.conclude(err)
	}
	os.Exit(int(code))
}

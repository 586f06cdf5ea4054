package job

import (
	"fmt"
	"os"
	"time"

	"ncclbench/internal/exit"
	"ncclbench/internal/launcher"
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

// raise ends the job, and does not return.
func (w *watchdog) raise(e event) {
	if !w.connected.Load() {
		w.endUnconnected(e.Fault)
	}
	// The process that was told may itself die before it reports.
	for range 3 {
		w.tellLeader(e)
		time.Sleep(answerWithin * 2)
	}
	w.judge(e)
	select {}
}

func (w *watchdog) raiseStall() {
	if !w.connected.Load() {
		w.endUnconnected(exit.Errorf(exit.Timeout, "timed out after %s while %s; the ranks had not met, so the one that is missing is unknown.\n"+
			"Check that every host runs a plain MPI program, or allow more time with -T", w.deadline(), w.phase().Name))
	}
	w.tellLeader(event{})
}

// tellLeader passes an event to the lowest process that answers, which may be this one.
func (w *watchdog) tellLeader(e event) {
	if w.ended.Load() {
		return
	}
	if w.unwatched.Load() {
		time.Sleep(turn(w.job.Index))
	} else if leader := w.lowestAnswering(); leader < w.job.Index {
		_, _ = w.ask(leader, request{Event: &e}, answerWithin) // the caller tries again
		return
	}
	w.judge(e)
}

// turn is how long a process that can reach no other waits for a lower one to end the job.
func turn(process int) time.Duration { return time.Duration(min(process, 2)) * launcherNeeds }

// judge finds out what is behind an event, and ends the job unless it is only slow.
func (w *watchdog) judge(e event) {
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

func (w *watchdog) diagnose(e event) error {
	j := w.job
	switch {
	case w.ended.Load():
		return nil
	case e.Fault != nil && w.unwatched.Load():
		return e.Fault
	case e.Lost != nil, e.Fault != nil && e.Fault.Code.IsSignal():
		if j.Index != 0 {
			w.rollCall(answerWithin / 8) // only process 0 is told of wrong data as it happens
		}
		if e.Lost != nil {
			return lostError(j.WhereProcesses(*e.Lost), w.phase())
		}
		return e.Fault
	case e.Fault != nil:
		// A broken connection is often the first sign that another process died.
		if gone := w.rollCall(answerWithin / 8).gone; len(gone) > 0 && !w.phase().last {
			return lostError(j.WhereProcesses(gone...), w.phase())
		}
		return e.Fault
	case w.unwatched.Load():
		return exit.Errorf(exit.Timeout, "timed out: %s made no progress for %s while %s; the ranks cannot call each other, so the cause is unknown",
			j.WhereProcesses(j.Index), w.deadline(), w.phase().Name)
	}
	return w.rollCall(answerWithin).stallError(j, w.phase(), w.deadline())
}

// conclude reports err, and exits even if the report cannot be written.
func (w *watchdog) conclude(err error) exit.Code {
	time.AfterFunc(concludeWithin, func() {
		err := exit.LeadWithWrongData(w.state().WrongData, err)
		go Complain(fmt.Errorf("%w\nThe output could not be written in %s", err, concludeWithin))
		time.Sleep(lookEvery)
		os.Exit(int(exit.CodeOf(err)))
	})
	final := w.job.Conclude(err, w.isFirst())
	Complain(final)
	return exit.CodeOf(final)
}

// isFirst reports whether this process holds rank 0. That is MPI's rank 0, which need not be
// the launcher's. The launcher's only stands in for it if the processes never met.
func (w *watchdog) isFirst() bool {
	if w.connected.Load() {
		return w.job.Index == 0
	}
	return w.job.Launcher.Rank == 0
}

// concludeInOrder leaves the watchdog on duty, since the writes and the shutdown may yet hang.
func (w *watchdog) concludeInOrder(err error) exit.Code {
	err = w.job.Conclude(err, true)
	if w.ended.Load() {
		select {} // an abrupt end came first, and will exit
	}
	Complain(err)
	return exit.CodeOf(err)
}

// endAbruptly stops every process, without MPI's shutdown, which needs them all.
func (w *watchdog) endAbruptly(code exit.Code) {
	w.ring.leave()
	if !w.unwatched.Load() {
		// A stopped process is told too: it finds the message when the launcher wakes it to end it.
		w.askAll(request{End: code}, answerWithin/8)
	}
	// Open MPI ends the job, with our code, when one process exits. The others must be asked.
	if j := w.job; j.MPI != nil && j.Launcher.Kind != launcher.OpenMPI && !j.Launcher.Alone() && !code.IsSignal() {
		go j.MPI.Abort(int(code))
		time.Sleep(launcherNeeds)
	}
	os.Exit(int(code))
}

// obey ends this process after another has reported.
func (w *watchdog) obey(code exit.Code) {
	if w.ended.Swap(true) {
		return
	}
	w.ring.leave()
	// An exit before the reporter's would make some launchers kill it, and lose its code.
	time.AfterFunc(answerWithin/4, func() { os.Exit(int(code)) })
}

// endUnconnected ends a process that has not met the others, each of which may
// be about to say the same. It does not return.
func (w *watchdog) endUnconnected(err error) {
	if w.ended.Swap(true) {
		select {}
	}
	code, by := exit.CodeOf(err), w.job.Launcher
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

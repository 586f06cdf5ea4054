package watchdog

import (
	"fmt"
	"slices"
	"time"

	"ncclbench/internal/base/exit"
	"ncclbench/internal/plan/roster"
)

const (
	// answerTimeout is how long a live process may take to answer.
	answerTimeout = 2 * time.Second
	// quickAnswerTimeout replaces answerTimeout when it is already certain that the job will end.
	quickAnswerTimeout = answerTimeout / 8
)

// rollCallResult is what a roll call found out.
type rollCallResult struct {
	// states has an entry for each process. It is nil for a process that did not answer.
	states []*state
	// gone lists the processes that have exited.
	gone []int
	// silent lists the processes that are stopped, or cut off from the network.
	silent []int
}

// rollCall asks every process for its state. It also picks up any wrong data that they know of.
func (w *Watchdog) rollCall(within time.Duration) (r rollCallResult) {
	for process, a := range w.askAll(request{}, within) {
		r.states = append(r.states, a.State)
		switch {
		case a.State != nil:
			w.learnWrongData(a.State.WrongData)
		case a.Gone:
			r.gone = append(r.gone, process)
		default:
			r.silent = append(r.silent, process)
		}
	}
	return r
}

// lostError says that a process has died. who names the ranks of that process.
func lostError(who string, phase *Phase) error {
	return exit.Errorf(exit.Machine,
		"%s stopped answering: the process died while the job was %s.\n"+
			"Look on that host for a crash or the out-of-memory killer (dmesg)", who, phase.Name)
}

// stallError says which ranks the job waits for. It returns nil if a rank is still making progress.
func (r rollCallResult) stallError(
	ranks roster.Roster, phase *Phase, deadline time.Duration,
) error {
	timedOut := fmt.Sprintf("timed out: no progress for %s while %s", deadline, phase.Name)
	makesProgress := func(s *state) bool { return s != nil && !s.Stalled }
	switch {
	case len(r.silent) > 0:
		return exit.Errorf(exit.Timeout, "%s: %s stopped answering.\n"+
			"The process is stopped, or its host is frozen or off the network",
			timedOut, ranks.WhereProcesses(r.silent...))
	case len(r.gone) > 0 && !phase.OthersMayExit:
		return lostError(ranks.WhereProcesses(r.gone...), phase)
	case slices.ContainsFunc(r.states, makesProgress):
		return nil
	}

	cause := "all ranks answer, so the operation itself is stuck"
	busy, busyPhase := r.busyRanks(ranks.Threads)
	if len(busy) > 0 && len(busy) < len(r.states)*ranks.Threads {
		cause += fmt.Sprintf(". The other ranks are waiting for %s (still %s)",
			ranks.Where(busy...), busyPhase)
	}
	return exit.Errorf(exit.Timeout, "%s: %s.\n"+
		"Run again with NCCL_DEBUG=INFO to see why, or allow more time with -T", timedOut, cause)
}

// busyRanks returns the ranks that are not waiting for other ranks, and the phase of the last one.
func (r rollCallResult) busyRanks(threads int) (busy []int, phase string) {
	for process, s := range r.states {
		if s == nil {
			continue
		}
		for thread := range s.Phases {
			if !s.Waiting[thread] {
				busy = append(busy, process*threads+thread)
				phase = s.Phases[thread]
			}
		}
	}
	return busy, phase
}

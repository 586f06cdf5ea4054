package watchdog

import (
	"fmt"
	"slices"
	"time"

	"ncclbench/internal/base/exit"
	"ncclbench/internal/plan/roster"
)

// answerWithin is how long a live process may take to answer.
const answerWithin = 2 * time.Second

// roll is the outcome of a roll call.
type roll struct {
	states []*state // nil for a process that did not answer
	// gone are the processes that have exited, and silent those that are stopped or cut off.
	gone, silent []int
}

// rollCall asks every process how it is doing. It also learns of any wrong data that one has seen.
func (w *Watchdog) rollCall(within time.Duration) (r roll) {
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

func lostError(who string, phase *Phase) error {
	return exit.Errorf(exit.Machine, "%s stopped answering: the process died while the job was %s.\n"+
		"Look on that host for a crash or the out-of-memory killer (dmesg)", who, phase.Name)
}

// stallError says who holds the job up, or returns nil if some rank is still making progress.
func (r roll) stallError(ranks roster.Roster, phase *Phase, deadline time.Duration) error {
	late := fmt.Sprintf("timed out: no progress for %s while %s", deadline, phase.Name)
	switch {
	case len(r.silent) > 0:
		return exit.Errorf(exit.Timeout, "%s: %s stopped answering.\nThe process is stopped, or its host is frozen or off the network",
			late, ranks.WhereProcesses(r.silent...))
	case len(r.gone) > 0 && !phase.Last:
		return lostError(ranks.WhereProcesses(r.gone...), phase)
	case slices.ContainsFunc(r.states, func(s *state) bool { return s != nil && !s.Stalled }):
		return nil
	}
	var busy []int
	var doing string
	for process, s := range r.states {
		for thread := 0; s != nil && thread < len(s.Phases); thread++ {
			if !s.Waiting[thread] {
				busy, doing = append(busy, process*ranks.Threads+thread), s.Phases[thread]
			}
		}
	}
	cause := "all ranks answer, so the operation itself is stuck"
	if len(busy) > 0 && len(busy) < len(r.states)*ranks.Threads {
		cause += fmt.Sprintf("; the others wait for %s, still %s", ranks.Where(busy...), doing)
	}
	return exit.Errorf(exit.Timeout, "%s: %s.\nRun again with NCCL_DEBUG=INFO to see why, or allow more time with -T", late, cause)
}

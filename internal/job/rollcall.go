package job

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"syscall"
	"time"

	"ncclbench/internal/exit"
)

const (
	// answerWithin is how long a live process may take to answer.
	answerWithin = 2 * time.Second
	// callsAtOnce keeps a roll call within the limit on open files.
	callsAtOnce = 256
)

// askEach sends a request to the other processes in a range, and passes on the answers one at a time.
func (w *watchdog) askEach(from, to int, r request, within time.Duration, hear func(process int, s *state, err error)) {
	var calls sync.WaitGroup
	var hearing sync.Mutex
	lines := make(chan struct{}, callsAtOnce)
	for process := from; process < to; process++ {
		if process == w.job.Index {
			continue
		}
		lines <- struct{}{}
		calls.Go(func() {
			s, err := w.ask(process, r, within)
			<-lines
			hearing.Lock()
			defer hearing.Unlock()
			hear(process, s, err)
		})
	}
	calls.Wait()
}

// lowestAnswering tries process 0 alone, as it is nearly always the answer, then many at a time.
func (w *watchdog) lowestAnswering() int {
	lowest := w.job.Index
	for from, to := 0, 1; from < lowest; from, to = to, to+callsAtOnce/4 {
		w.askEach(from, min(to, lowest), request{}, answerWithin, func(process int, _ *state, err error) {
			if err == nil {
				lowest = min(lowest, process)
			}
		})
	}
	return lowest
}

// roll is the outcome of a roll call.
type roll struct {
	states []*state // nil for a process that did not answer
	// gone are the processes that have exited, and silent those that are stopped or cut off.
	gone, silent []int
}

func (w *watchdog) rollCall(within time.Duration) roll {
	r := roll{states: make([]*state, len(w.job.Processes))}
	w.askEach(0, len(w.contacts), request{}, within, func(process int, s *state, err error) {
		switch {
		case err == nil:
			r.states[process] = s
		case errors.Is(err, syscall.ECONNREFUSED):
			r.gone = append(r.gone, process)
		default:
			r.silent = append(r.silent, process)
		}
	})
	r.states[w.job.Index] = w.state()
	slices.Sort(r.gone)
	slices.Sort(r.silent)
	return r
}

func lostError(who string, phase *Phase) error {
	return exit.Errorf(exit.Machine, "%s stopped answering: the process died while the job was %s.\n"+
		"Look on that host for a crash or the out-of-memory killer (dmesg)", who, phase.Name)
}

// stallError says who holds the job up, or returns nil if some rank is still making progress.
func (r roll) stallError(j *Job, phase *Phase, deadline time.Duration) error {
	late := fmt.Sprintf("timed out: no progress for %s while %s", deadline, phase.Name)
	switch {
	case len(r.silent) > 0:
		return exit.Errorf(exit.Timeout, "%s: %s stopped answering.\nThe process is stopped, or its host is frozen or off the network",
			late, j.WhereProcesses(r.silent...))
	case len(r.gone) > 0 && !phase.last:
		return lostError(j.WhereProcesses(r.gone...), phase)
	case slices.ContainsFunc(r.states, func(s *state) bool { return s != nil && !s.Stalled }):
		return nil
	}
	var busy []int
	var doing string
	for process, s := range r.states {
		for thread := 0; s != nil && thread < len(s.Phases); thread++ {
			if !s.Waiting[thread] {
				busy, doing = append(busy, process*j.Threads+thread), s.Phases[thread]
			}
		}
	}
	cause := "all ranks answer, so the operation itself is stuck"
	if len(busy) > 0 && len(busy) < len(r.states)*j.Threads {
		cause += fmt.Sprintf("; the others wait for %s, still %s", j.Where(busy...), doing)
	}
	return exit.Errorf(exit.Timeout, "%s: %s.\nRun again with NCCL_DEBUG=INFO to see why, or allow more time with -T", late, cause)
}

package job

import (
	"fmt"
	"os"
	"os/signal"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"ncclbench/internal/exit"
)

const (
	// lookEvery is how often the watchdog looks for progress.
	lookEvery = 100 * time.Millisecond
	// ranksPerDeadline is how many ranks earn a set-up phase one more deadline.
	ranksPerDeadline = 512
)

// progress is what one rank shows its watchdog.
type progress struct {
	ticks atomic.Uint64
	phase atomic.Pointer[Phase]
	// waiting is set while the rank has done its part and waits for the others.
	waiting atomic.Bool
	_       [64]byte // keeps neighbouring threads off one cache line
}

// watchdog ends a job that is stuck, broken or told to stop. Whichever process
// notices tells the lowest one that still answers, and that one alone reports.
type watchdog struct {
	job      *Job
	progress []progress
	// idle is how long no rank of this process has made progress.
	idle atomic.Int64

	// connected is set once contacts, and the job's own fields, may be read.
	connected atomic.Bool
	unwatched atomic.Bool
	contacts  []contact
	ring      ring
	// lines has room for as many calls as may be under way at once.
	lines chan struct{}
	// goodAddress is the place, in a contact's list of addresses, of the one that last worked.
	goodAddress atomic.Int32
	// wrongData describes the first wrong data that this process has seen or heard of.
	wrongData atomic.Pointer[string]

	// reporting is held by whoever decides how the job ends, and kept if it ends abruptly.
	reporting sync.Mutex
	// ended is set once some process has reported.
	ended atomic.Bool
	// outcome is set once the job has been reported in good order.
	outcome atomic.Pointer[exit.Code]
}

func newWatchdog(j *Job) *watchdog {
	w := &watchdog{job: j, progress: make([]progress, MaxThreads), lines: make(chan struct{}, callsAtOnce)}
	starting := &Phase{Name: "starting", SetUp: true}
	for thread := range w.progress {
		w.progress[thread].phase.Store(starting)
	}
	return w
}

func startWatchdog(j *Job) *watchdog {
	w := newWatchdog(j)
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		signal.Notify(signals, syscall.SIGHUP)
	}
	go func() {
		sig := (<-signals).(syscall.Signal)
		// A stopped process may be woken only to be ended. It must first hear that the job has been reported.
		time.Sleep(lookEvery / 2)
		// When one process exits with a bad verdict, the launcher hurries the others along.
		if code := w.outcome.Load(); code != nil {
			os.Exit(int(*code))
		}
		w.raise(event{Fault: &exit.Error{
			Code:    exit.Signal(sig),
			Message: fmt.Sprintf("stopped by %s while %s", unix.SignalName(sig), w.phase().Name),
		}})
	}()
	if j.Deadline > 0 {
		go w.patrol()
	}
	return w
}

// patrol counts its own looks, not the clock, so a job that was suspended as a whole is not late.
func (w *watchdog) patrol() {
	var seen uint64
	var nextAlarm time.Duration // beyond the deadline
	for range time.Tick(lookEvery) {
		var ticks uint64
		for thread := range w.progress {
			ticks += w.progress[thread].ticks.Load()
		}
		if ticks != seen {
			seen, nextAlarm = ticks, w.stagger()
			w.idle.Store(0)
		} else if late := time.Duration(w.idle.Add(int64(lookEvery))) - w.deadline(); late >= nextAlarm {
			w.raiseStall()
			nextAlarm = late + max(answerWithin, w.deadline()/4)
		}
	}
}

// stagger keeps thousands of processes from calling the first. It has ended the job before most do.
func (w *watchdog) stagger() time.Duration {
	return time.Duration(w.job.Launcher.Rank) * 10 * time.Millisecond
}

func (w *watchdog) phase() *Phase { return w.progress[0].phase.Load() }

func (w *watchdog) deadline() time.Duration {
	if !w.phase().SetUp {
		return w.job.Deadline
	}
	ranks := w.job.Launcher.Size
	if w.connected.Load() {
		ranks = w.job.Ranks()
	}
	return ForSetUp(w.job.Deadline, ranks)
}

// ForSetUp stretches a deadline for work that takes longer the more ranks there are.
func ForSetUp(deadline time.Duration, ranks int) time.Duration {
	return deadline * time.Duration(1+ranks/ranksPerDeadline)
}

// state is a process's answer to a roll call.
type state struct {
	// Stalled is set when no rank of the process has made progress within the deadline.
	Stalled bool
	Phases  []string
	Waiting []bool
	// WrongData describes the first wrong data that the process knows of.
	WrongData string `json:",omitempty"`
	// Block holds the answers of a relay's block, if the relay was asked for them.
	Block []answer `json:",omitempty"`
}

func (w *watchdog) state() *state {
	// Processes stall a few looks apart, and should not cost another roll call for it.
	s := &state{Stalled: time.Duration(w.idle.Load()) >= w.deadline()*9/10-lookEvery}
	if description := w.wrongData.Load(); description != nil {
		s.WrongData = *description
	}
	for thread := range w.job.Threads {
		s.Phases = append(s.Phases, w.progress[thread].phase.Load().Name)
		s.Waiting = append(s.Waiting, w.progress[thread].waiting.Load())
	}
	return s
}

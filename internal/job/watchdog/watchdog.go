// Package watchdog makes sure that a job ends, with one true message.
//
// Each process has a watchdog with a TCP port of its own. So a process can still be asked how it is
// doing when its ranks are stuck, inside MPI or anywhere else.
package watchdog

import (
	"fmt"
	"os"
	"os/signal"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"ncclbench/internal/base/exit"
	"ncclbench/internal/job/exchange"
	"ncclbench/internal/job/launcher"
	"ncclbench/internal/plan/roster"
)

const (
	// lookEvery is how often the watchdog looks for progress.
	lookEvery = 100 * time.Millisecond
	// ranksPerDeadline is how many ranks earn a set-up phase one more deadline.
	ranksPerDeadline = 512
)

// Config is what a watchdog needs to know before the processes have met.
type Config struct {
	Launcher launcher.Launcher
	// Deadline is how long the job may make no progress. 0 waits for ever.
	Deadline time.Duration
	// OnWrongData, if set, is called once, from any goroutine, when this process learns of wrong data.
	// first is set in the process of rank 0.
	OnWrongData func(description string, first bool)
	// Conclude runs in the one process that reports how the launch ended, and may
	// make that worse. It can run while ranks are working, and again if shutdown hangs.
	Conclude func(ending error, first bool) error
}

// Watchdog ends a job that is stuck, broken or told to stop. Whichever process
// notices tells the lowest one that still answers, and that one alone reports.
type Watchdog struct {
	config   Config
	progress []Progress
	// idle is how long no rank of this process has made progress.
	idle atomic.Int64

	// connected is set once exchange, roster, index and contacts may be read.
	connected atomic.Bool
	unwatched atomic.Bool
	exchange  exchange.Exchange
	roster    roster.Roster
	index     int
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

func newWatchdog(config Config) *Watchdog {
	w := &Watchdog{config: config, progress: make([]Progress, roster.MaxThreads), lines: make(chan struct{}, callsAtOnce)}
	starting := &Phase{Name: "starting", SetUp: true}
	for thread := range w.progress {
		w.progress[thread].phase.Store(starting)
	}
	return w
}

// Start starts a watchdog, which also takes over the signals that end a process.
func Start(config Config) *Watchdog {
	w := newWatchdog(config)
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
	if w.config.Deadline > 0 {
		go w.patrol()
	}
	return w
}

// Progress returns where one of the process's ranks shows its progress.
func (w *Watchdog) Progress(thread int) *Progress { return &w.progress[thread] }

// SetUnwatched says that some processes cannot call each other, so that a silent one proves nothing.
func (w *Watchdog) SetUnwatched(unwatched bool) { w.unwatched.Store(unwatched) }

// patrol counts its own looks, not the clock, so a job that was suspended as a whole is not late.
func (w *Watchdog) patrol() {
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
func (w *Watchdog) stagger() time.Duration {
	return time.Duration(w.config.Launcher.Rank) * 10 * time.Millisecond
}

func (w *Watchdog) phase() *Phase { return w.progress[0].phase.Load() }

func (w *Watchdog) deadline() time.Duration {
	if !w.phase().SetUp {
		return w.config.Deadline
	}
	ranks := w.config.Launcher.Size
	if w.connected.Load() {
		ranks = w.roster.Ranks()
	}
	return ForSetUp(w.config.Deadline, ranks)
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

func (w *Watchdog) state() *state {
	// Processes stall a few looks apart, and should not cost another roll call for it.
	s := &state{Stalled: time.Duration(w.idle.Load()) >= w.deadline()*9/10-lookEvery}
	if description := w.wrongData.Load(); description != nil {
		s.WrongData = *description
	}
	for thread := range w.roster.Threads {
		s.Phases = append(s.Phases, w.progress[thread].phase.Load().Name)
		s.Waiting = append(s.Waiting, w.progress[thread].waiting.Load())
	}
	return s
}

// Package job joins the processes and threads of a launch into one team of
// ranks, and sees to it that the launch ends, with one true message.
//
// Ranks exchange data through MPI. Beside that, each process has a watchdog
// with a TCP port of its own, so that it can still be asked how it is doing
// when its measuring threads are stuck, inside MPI or anywhere else.
package job

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"sync"
	"time"

	"ncclbench/internal/exit"
	"ncclbench/internal/hosthash"
	"ncclbench/internal/launcher"
	"ncclbench/internal/mpi"
	"ncclbench/internal/native"
)

// MaxThreads is the most ranks in one process.
const MaxThreads = 256

// Config describes this process's part in a launch.
type Config struct {
	Launcher   launcher.Launcher
	MPILibrary string
	// TimesMPI is set if MPI does the work itself. It is then started even for a process that is alone.
	TimesMPI bool
	// Deadline is how long the job may make no progress; 0 waits for ever.
	Deadline time.Duration
	// Version and Plan must be the same in every process.
	Version, Plan string
	// Prepare runs before MPI starts, on the thread of the process's first rank,
	// and says how many ranks the process has, from 1 to MaxThreads. Its error is
	// reported once, together with those of the other processes.
	Prepare func() (threads int, err error)
	// PrepareFirst, if set, runs in the process of rank 0 once that is known. Its error counts as Prepare's.
	PrepareFirst func() error
	// OnWrongData, if set, is called once, from any goroutine, when this process learns of wrong data.
	// first is set in the process of rank 0.
	OnWrongData func(description string, first bool)
	// Conclude runs in the one process that reports how the launch ended, and may
	// make that worse. It can run while ranks are working, and again if shutdown hangs.
	Conclude func(ending error, first bool) error
	// Closer, if set, returns what may have to be closed at the end, or nil.
	Closer func() Closer
}

// Closer is something that all processes close together, if any needs it, once the result is safe.
type Closer interface {
	NeedsClose() bool
	Close() error
}

// Job is the launch, as one process sees it.
type Job struct {
	Config
	Roster
	// MPI and World are nil for a process that is alone and needs no MPI.
	MPI   *mpi.Library
	World *mpi.Comm
	// Index is this process's place in Processes.
	Index int
	// Unwatched is set if the watchdogs cannot reach each other.
	Unwatched  bool
	MPISeconds float64

	watch   *watchdog
	barrier threadBarrier
	slots   [][]byte // through which the threads exchange records
}

// verdict is an ending that leaves every rank in step, so that MPI can shut down.
type verdict struct{ error }

func (v verdict) Unwrap() error { return v.error }

// Verdict marks an error that rank 0 returns after the other ranks have finished
// their work. Any other error from a rank ends the job at once.
func Verdict(err error) error {
	if err == nil {
		return nil
	}
	return verdict{err}
}

// Run runs work on each of this process's ranks, each on an OS thread of its
// own, and returns the exit code. A job that cannot end in order exits the process instead.
func Run(config Config, work func(*Team) error) exit.Code {
	// The environment and the size of stacks are settled before any library starts a thread.
	native.ReserveVariables()
	native.EnlargeStacks()
	native.QuietRuntime()
	native.ClaimThread()
	j := &Job{Config: config}
	j.watch = startWatchdog(j)
	first := &Team{Job: j, progress: &j.watch.progress[0]}

	first.Enter(&Phase{Name: "loading the libraries", SetUp: true})
	var prepared error
	j.Threads, prepared = config.Prepare()
	j.slots = make([][]byte, j.Threads)
	// Ranks spin, and those bound to few cores must still leave room for the watchdog.
	runtime.GOMAXPROCS(max(runtime.GOMAXPROCS(0), j.Threads+2))
	first.Enter(&Phase{Name: "starting MPI", SetUp: true})
	if err := j.start(); err != nil {
		j.watch.endUnconnected(errors.Join(prepared, err))
	}
	first.Rank, first.Size = j.Index*j.Threads, j.Ranks()
	if j.Index == 0 && j.PrepareFirst != nil {
		prepared = cmp.Or(j.PrepareFirst(), prepared)
	}
	ending := j.compareNotes(first, prepared)
	if ending == nil {
		ending = j.runThreads(first, work)
	}
	return j.finish(first, ending)
}

func (j *Job) start() error {
	if j.Launcher.Alone() && !j.TimesMPI {
		j.Processes = []Process{{Host: hosthash.Name(true)}}
		j.watch.connected.Store(true)
		return nil
	}
	started := time.Now()
	library, err := mpi.Load(j.MPILibrary, j.Launcher)
	if err != nil {
		return err
	}
	level := mpi.Funneled
	if j.TimesMPI {
		level = mpi.Single
	}
	world, err := library.Init(level)
	if err != nil {
		return err
	}
	if err := j.Launcher.CheckWorld(world.Size, library.Path); err != nil {
		return err
	}
	j.MPI, j.World, j.Index = library, world, world.Rank
	err = j.watch.introduce()
	j.MPISeconds = time.Since(started).Seconds()
	return err
}

func (j *Job) runThreads(first *Team, work func(*Team) error) error {
	run := func(team *Team) error {
		err := work(team)
		if _, inOrder := errors.AsType[verdict](err); err != nil && !inOrder {
			team.Fail(err)
		}
		team.progress.waiting.Store(true)
		return err
	}
	var others sync.WaitGroup
	for thread := 1; thread < j.Threads; thread++ {
		team := &Team{Job: j, Rank: first.Rank + thread, Size: first.Size, Thread: thread, progress: &j.watch.progress[thread]}
		others.Go(func() {
			native.OnLargeStack(func() { _ = run(team) }) // only rank 0's verdict counts
		})
	}
	defer others.Wait()
	return run(first)
}

// finish has rank 0 report before any process leaves, since the launcher ends
// all of them when the first exits with an error.
func (j *Job) finish(first *Team, ending error) exit.Code {
	first.Enter(&Phase{Name: "finishing", SetUp: true})
	var closer Closer
	if j.Closer != nil {
		closer = j.Closer()
	}
	mustClose := j.anyProcess(first, closer != nil && closer.NeedsClose())
	var code exit.Code
	if j.Index == 0 {
		code = j.watch.concludeInOrder(ending)
	}
	shuttingDown := &Phase{Name: "shutting down", SetUp: true, last: true}
	if j.World != nil {
		first.Enter(shuttingDown)
		sent, err := j.World.Broadcast([]byte{byte(code)})
		first.must(err)
		code = exit.Code(sent[0])
	}
	if mustClose && closer != nil {
		first.Enter(&Phase{Name: "closing the communicators", SetUp: true, last: true})
		first.must(closer.Close())
	}
	if j.World != nil {
		first.Enter(shuttingDown)
		j.watch.outcome.Store(new(code))
		j.watch.ring.leave()
		first.must(j.MPI.Finalize())
	}
	return code
}

// anyProcess waits for every process, and reports whether any of them passed true.
func (j *Job) anyProcess(first *Team, own bool) bool {
	if j.World == nil {
		return own
	}
	record := []byte{0}
	if own {
		record[0] = 1
	}
	all, err := j.World.Allgather(record)
	first.must(err)
	return slices.Contains(all, 1)
}

// Complain prints an error as every command does, unless it has no message.
func Complain(err error) {
	if err != nil && err.Error() != "" {
		fmt.Fprintln(os.Stderr, "ncclbench:", err)
	}
}

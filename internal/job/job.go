// Package job joins the processes and threads of a launch into one team of ranks.
//
// A rank is one locked OS thread. Ranks pass records to each other through their Team, whether they
// share a process or not. Between processes, the records go over an exchange.Exchange.
// A watchdog.Watchdog ends the job if it gets stuck or loses a process.
package job

import (
	"cmp"
	"errors"
	"runtime"
	"slices"
	"sync"
	"time"

	"ncclbench/internal/base/exit"
	"ncclbench/internal/job/exchange"
	"ncclbench/internal/job/watchdog"
	"ncclbench/internal/native"
	"ncclbench/internal/plan/roster"
)

// Config describes this process's part in a launch.
type Config struct {
	Watchdog watchdog.Config
	// Connect joins the other processes, after Prepare.
	Connect func() (exchange.Exchange, error)
	// Version and Plan must be the same in every process.
	Version, Plan string
	// Prepare runs before the processes meet, on the thread of the process's first rank,
	// and says how many ranks the process has, from 1 to roster.MaxThreads. Its error is
	// reported once, together with those of the other processes.
	Prepare func() (threads int, err error)
	// PrepareFirst, if set, runs in the process of rank 0 once that is known. Its error counts as Prepare's.
	PrepareFirst func() error
	// Closer, if set, returns what may have to be closed at the end, or nil.
	Closer func() Closer
}

// Closer is something that all processes close together, if any needs it, once the result is safe.
type Closer interface {
	NeedsClose() bool
	Close() error
}

// job is the launch, as one process sees it.
type job struct {
	config    Config
	exchange  exchange.Exchange
	watchdog  *watchdog.Watchdog
	roster    roster.Roster
	barrier   threadBarrier
	unwatched bool
	// joining is how long it took to meet the other processes.
	joining time.Duration
	// slots has a place for each thread, through which the threads exchange records.
	slots [][]byte
}

// inStep is an ending that leaves every rank at the same step, so that the job can end in good order.
type inStep struct{ error }

func (e inStep) Unwrap() error { return e.error }

// InStep marks an error with which a rank returns when all the others return too.
// Rank 0's becomes the job's ending. Any other error from a rank ends the job at once.
func InStep(err error) error {
	if err == nil {
		return nil
	}
	return inStep{err}
}

// Run runs work on each of this process's ranks, each on an OS thread of its own, and returns
// the exit code. A job that cannot end in good order exits the process instead.
func Run(config Config, work func(*Team) error) exit.Code {
	// The environment and the size of stacks are settled before any library starts a thread.
	native.ReserveVariables()
	native.EnlargeStacks()
	native.ClaimThread()
	j := &job{config: config, watchdog: watchdog.Start(config.Watchdog)}
	progress := j.watchdog.Progress(0)

	progress.Enter(&Phase{Name: "loading the libraries", SetUp: true})
	threads, prepared := config.Prepare()
	j.slots = make([][]byte, threads)
	// Ranks spin, and those bound to few cores must still leave room for the watchdog.
	runtime.GOMAXPROCS(max(runtime.GOMAXPROCS(0), threads+2))
	progress.Enter(&Phase{Name: "starting MPI", SetUp: true})
	if err := j.join(threads); err != nil {
		j.watchdog.EndUnconnected(errors.Join(prepared, err))
	}
	first := j.newTeam(0)
	if first.Process == 0 && config.PrepareFirst != nil {
		prepared = cmp.Or(config.PrepareFirst(), prepared)
	}
	ending := j.compareNotes(first, prepared)
	if ending == nil {
		ending = j.runThreads(first, work)
	}
	return j.finish(first, ending)
}

// join meets the other processes, and learns where they are.
func (j *job) join(threads int) (err error) {
	started := time.Now()
	if j.exchange, err = j.config.Connect(); err != nil {
		return err
	}
	j.roster, err = j.watchdog.Introduce(j.exchange, threads)
	if j.exchange != exchange.Alone {
		j.joining = time.Since(started)
	}
	return err
}

func (j *job) runThreads(first *Team, work func(*Team) error) error {
	run := func(team *Team) error {
		err := work(team)
		if _, isInStep := errors.AsType[inStep](err); err != nil && !isInStep {
			team.Fail(err)
		}
		team.progress.SetWaiting(true)
		return err
	}
	var others sync.WaitGroup
	for thread := 1; thread < first.Threads; thread++ {
		others.Go(func() {
			native.OnLargeStack(func() { _ = run(j.newTeam(thread)) }) // only rank 0's ending counts
		})
	}
	defer others.Wait()
	return run(first)
}

// finish has rank 0 report before any process leaves, since the launcher ends
// all of them when the first exits with an error.
func (j *job) finish(first *Team, ending error) exit.Code {
	first.Enter(&Phase{Name: "finishing", SetUp: true})
	var closer Closer
	if j.config.Closer != nil {
		closer = j.config.Closer()
	}
	mustClose := j.anyProcess(first, closer != nil && closer.NeedsClose())
	var code exit.Code
	if first.Process == 0 {
		code = j.watchdog.ConcludeInOrder(ending)
	}

	shuttingDown := &Phase{Name: "shutting down", SetUp: true, Last: true}
	first.Enter(shuttingDown)
	sent, err := j.exchange.Broadcast([]byte{byte(code)})
	first.must(err)
	code = exit.Code(sent[0])
	if mustClose && closer != nil {
		first.Enter(&Phase{Name: "closing the communicators", SetUp: true, Last: true})
		first.must(closer.Close())
		first.Enter(shuttingDown)
	}
	j.watchdog.Leave(code)
	first.must(j.exchange.Close())
	return code
}

// anyProcess waits for every process, and reports whether any of them passed true.
func (j *job) anyProcess(first *Team, own bool) bool {
	record := []byte{0}
	if own {
		record[0] = 1
	}
	all, err := j.exchange.Allgather(record)
	first.must(err)
	return slices.Contains(all, 1)
}

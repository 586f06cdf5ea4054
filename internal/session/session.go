// Package session is the start that every measuring command shares: it loads the
// libraries, joins the job, has the ranks compare notes, and gives each its device.
package session

import (
	"crypto/rand"
	"errors"
	"os"
	"runtime"
	"strings"
	"sync/atomic"
	"time"

	"ncclbench/internal/backend"
	"ncclbench/internal/backend/host"
	"ncclbench/internal/base/exit"
	"ncclbench/internal/base/version"
	"ncclbench/internal/job"
	"ncclbench/internal/job/exchange"
	"ncclbench/internal/job/exchange/overmpi"
	"ncclbench/internal/job/launcher"
	"ncclbench/internal/job/watchdog"
	"ncclbench/internal/mpi"
	"ncclbench/internal/native"
	"ncclbench/internal/plan"
	"ncclbench/internal/plan/placement"
	"ncclbench/internal/result"
	"ncclbench/internal/session/record"
)

// DefaultDeadline is how long a job may make no progress, unless -T says otherwise.
const DefaultDeadline = 2 * time.Minute

// Options are the settings that every measuring command has. Those with JSON must be the same on all ranks.
type Options struct {
	Backend string
	// Threads is the number of ranks in a process; 0 takes every visible GPU, or one in a job of several processes.
	Threads    int
	ShareGPU   bool `json:",omitempty"`
	NullStream bool `json:",omitempty"`
	// Command names the work, and Plan describes the rest of it.
	Command string
	Plan    any

	MPILibrary, NCCLLibrary string                 `json:"-"`
	Deadline                time.Duration          `json:"-"`
	Expect                  placement.Expectations `json:"-"`
	// AsNCCLTests is set under one of nccl-tests' program names.
	AsNCCLTests bool `json:"-"`
	// OwnChannelLimit leaves it to the command to limit the channels of ranks that share a GPU.
	OwnChannelLimit bool `json:"-"`

	Save     string          `json:"-"`
	Document record.Document `json:"-"`
	Views    []result.View   `json:"-"`
	// Outputs are further files that rank 0 will write.
	Outputs []string `json:"-"`
}

// process is what the ranks of one process share.
type process struct {
	Options
	launcher launcher.Launcher
	recorder *record.Recorder
	settings map[string]string
	target   record.Target
	claimed  atomic.Bool
	driver   backend.Driver
	// mpi is the library that joined the processes, if one did.
	mpi     result.Library
	loading time.Duration
	// firstGPU is NCCL_TESTS_DEVICE, if it is set.
	firstGPU *int
	// wantsEveryGPU is set if a GPU that no rank takes is worth a note.
	wantsEveryGPU bool
}

// Run runs work on every rank, reports how it ended, and returns an error that only carries the exit code.
func Run(options Options, work func(*Rank) error) error {
	p := &process{Options: options, launcher: launcher.Detect(os.Getenv)}
	p.recorder = record.New(result.Run{
		Tool: "ncclbench", Version: version.String(), ID: strings.ToLower(rand.Text()[:8]), Args: os.Args, Backend: p.Backend,
	}, p.Save, p.Document, p.Views...)
	p.wantsEveryGPU = p.Threads == 0
	if p.wantsEveryGPU && (p.Backend == result.MPI || !p.launcher.Alone()) {
		p.Threads = 1
	}
	// Go's own threads only get in a rank's way if the process has no core to spare for them.
	if runtime.NumCPU() <= max(1, p.Threads) && native.QuietRuntime() {
		p.recorder.Update(func(run *result.Run) { run.BatchScheduling = true })
	}
	config := job.Config{
		Watchdog: watchdog.Config{
			Launcher:    p.launcher,
			Deadline:    p.Deadline,
			OnWrongData: p.recorder.WrongData,
			Conclude:    p.conclude,
		},
		Version:      version.String(),
		Plan:         plan.Fingerprint(p.Options),
		Prepare:      p.prepare,
		PrepareFirst: p.claimOutputs,
		Connect:      p.connect,
		Closer:       func() job.Closer { return p.driver },
	}
	return exit.Silently(job.Run(config, func(team *job.Team) error {
		rank, err := p.join(team)
		if err != nil {
			return err
		}
		return work(rank)
	}))
}

// prepare loads the libraries, and returns the number of ranks in this process.
func (p *process) prepare() (threads int, err error) {
	if err := p.load(); err != nil {
		return max(1, p.Threads), err
	}
	if p.Threads > 0 {
		return p.Threads, nil
	}
	return len(p.driver.Survey().GPUs), nil
}

// connect joins the other processes. A process that is alone needs MPI only if MPI is what it times.
func (p *process) connect() (exchange.Exchange, error) {
	timesMPI := p.Backend == result.MPI
	if p.launcher.Alone() && !timesMPI {
		return exchange.Alone, nil
	}
	level := mpi.Funneled
	if timesMPI {
		level = mpi.Single
	}
	joined, err := overmpi.Join(p.MPILibrary, p.launcher, level)
	if err != nil {
		return nil, err
	}
	p.mpi = result.Library{Version: joined.Library.Version, Path: joined.Library.Path}
	if timesMPI {
		p.driver = host.NewDriver(joined.Library, joined.World)
	}
	return joined, nil
}

// Refuse reports a bad command line. Under a launcher it joins the job first, so
// that the message comes once, and no rank is left waiting for one that gave up.
func Refuse(err error, mpiLibrary string) exit.Code {
	p := &process{Options: Options{MPILibrary: mpiLibrary}, launcher: launcher.Detect(os.Getenv)}
	config := job.Config{
		Watchdog: watchdog.Config{
			Launcher: p.launcher,
			Deadline: DefaultDeadline,
			Conclude: func(ending error, _ bool) error { return ending },
		},
		Version: version.String(),
		Prepare: func() (int, error) { return 1, err },
		Connect: p.connect,
	}
	return job.Run(config, func(*job.Team) error { return errors.New("a refused job has no work") })
}

func (p *process) conclude(ending error, first bool) error {
	if !first {
		return p.recorder.Amend(ending)
	}
	// A job that failed before the processes met has not claimed its file yet.
	_ = p.claimOutputs() // the ending matters more than a file that cannot be written
	return p.recorder.Conclude(ending)
}

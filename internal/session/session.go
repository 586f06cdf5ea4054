// Package session is the start that every measuring command shares: it loads the
// libraries, joins the job, has the ranks compare notes, and gives each its device.
package session

import (
	"cmp"
	"crypto/rand"
	"errors"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"ncclbench/internal/backend"
	"ncclbench/internal/exit"
	"ncclbench/internal/job"
	"ncclbench/internal/launcher"
	"ncclbench/internal/plan"
	"ncclbench/internal/preflight"
	"ncclbench/internal/record"
	"ncclbench/internal/report"
	"ncclbench/internal/result"
	"ncclbench/internal/version"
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
	Expect                  preflight.Expectations `json:"-"`
	// Peer is set under one of nccl-tests' program names.
	Peer bool `json:"-"`
	// OwnChannelLimit leaves it to the command to limit the channels of ranks that share a GPU.
	OwnChannelLimit bool `json:"-"`

	Save     string          `json:"-"`
	Document record.Document `json:"-"`
	Views    []report.View   `json:"-"`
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
	loading  time.Duration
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
	return exit.Silently(job.Run(job.Config{
		Launcher: p.launcher, MPILibrary: p.MPILibrary, TimesMPI: p.Backend == result.MPI,
		Deadline: p.Deadline, Version: version.String(), Plan: plan.Fingerprint(p.Options), Conclude: p.conclude,
		PrepareFirst: p.claimOutputs, OnWrongData: p.recorder.WrongData,
		Closer: func() job.Closer { return p.driver },
		Prepare: func() (threads int, err error) {
			if err := p.load(); err != nil {
				return max(1, p.Threads), err
			}
			return cmp.Or(p.Threads, len(p.driver.Survey().GPUs)), nil
		},
	}, func(team *job.Team) error {
		rank, err := p.join(team)
		if err != nil {
			return err
		}
		return work(rank)
	}))
}

// Refuse reports a bad command line. Under a launcher it joins the job first, so
// that the message comes once, and no rank is left waiting for one that gave up.
func Refuse(err error, mpiLibrary string) exit.Code {
	return job.Run(job.Config{
		Launcher: launcher.Detect(os.Getenv), MPILibrary: mpiLibrary, Deadline: DefaultDeadline, Version: version.String(),
		Prepare:  func() (int, error) { return 1, err },
		Conclude: func(ending error, _ bool) error { return ending },
	}, func(*job.Team) error { return errors.New("a refused job has no work") })
}

func (p *process) conclude(ending error, first bool) error {
	if !first {
		return p.recorder.Amend(ending)
	}
	// A job that failed before the processes met has not claimed its file yet.
	_ = p.claimOutputs() // the ending matters more than a file that cannot be written
	return p.recorder.Conclude(ending)
}

package session

import (
	"errors"
	"fmt"
	"os"
	"time"

	"ncclbench/internal/backend/host"
	"ncclbench/internal/base/console"
	"ncclbench/internal/base/exit"
	"ncclbench/internal/base/version"
	"ncclbench/internal/job"
	"ncclbench/internal/job/exchange"
	"ncclbench/internal/job/exchange/overmpi"
	"ncclbench/internal/job/exchange/overtcp"
	"ncclbench/internal/job/launcher"
	"ncclbench/internal/job/watchdog"
	"ncclbench/internal/mpi"
	"ncclbench/internal/result"
)

const (
	// DefaultJoinDeadline is how long a job without MPI waits for its next process, unless -T is
	// given. It is long because a pod may first have to pull its image.
	DefaultJoinDeadline = 10 * time.Minute
	// refusalJoinDeadline is short, because a process with a bad command line has nothing to run.
	refusalJoinDeadline = 10 * time.Second
	// exchangeSpin is how long a process polls for a message over TCP before it sleeps.
	exchangeSpin = 100 * time.Millisecond
)

// newProcess finds out which job this process belongs to.
func newProcess(options Options) *process {
	p := &process{Options: options}
	p.Join.NeedsMPI = p.Backend == result.MPI
	p.launcher, p.launcherErr = launcher.Resolve(p.Join, os.Getenv)
	return p
}

// joined says how the processes connect. A job of one process needs MPI only if it measures MPI.
func (p *process) joined() result.Joined {
	over := result.OverMPI
	switch {
	case p.launcher.OverTCP():
		over = result.OverTCP
	case p.launcher.Alone() && p.Backend != result.MPI:
		over = result.OverNothing
	}
	return result.Joined{Over: over, Launcher: p.launcher.Kind.SavedName()}
}

// connect joins the other processes.
func (p *process) connect() (exchange.Exchange, error) {
	if p.launcherErr != nil {
		return nil, p.launcherErr
	}
	switch p.joined().Over {
	case result.OverTCP:
		return p.connectOverTCP()
	case result.OverMPI:
		return p.connectOverMPI()
	}
	return exchange.Alone, nil
}

func (p *process) connectOverTCP() (exchange.Exchange, error) {
	secret, isSet := os.LookupEnv(overtcp.SecretVariable)
	if isSet && secret == "" {
		return nil, exit.Usagef("%s is empty; give it a value, or unset it to join with no secret",
			overtcp.SecretVariable)
	}
	config := overtcp.Config{
		Launcher: p.launcher,
		Secret:   secret,
		Deadline: p.JoinDeadline,
		Spin:     exchangeSpin,
	}
	if p.launcher.LocalRank == 0 { // one reminder for each host is enough
		config.Remind = console.Note
	}
	joined, err := overtcp.Join(config)
	if err != nil {
		return nil, err
	}
	return joined, nil
}

func (p *process) connectOverMPI() (exchange.Exchange, error) {
	timesMPI := p.Backend == result.MPI
	level := mpi.Funneled
	if timesMPI {
		level = mpi.Single
	}
	joined, err := overmpi.Join(p.MPILibrary, p.launcher, level)
	if err != nil && p.launcher.Kind == launcher.Slurm && !timesMPI {
		return nil, fmt.Errorf("%w.\nTo run without MPI, use srun --mpi=none", err)
	}
	if err != nil {
		return nil, err
	}
	p.mpiUsed = result.Library{Version: joined.Library.Version, Path: joined.Library.Path}
	if timesMPI {
		p.driver = host.NewDriver(joined.Library, joined.World)
	}
	return joined, nil
}

// Refuse reports a bad command line. Under a launcher, it joins the job first. That way the message
// appears only once, and no rank is left waiting for a rank that has already exited.
func Refuse(err error, mpiLibrary string, join launcher.Request) exit.Code {
	p := newProcess(Options{MPILibrary: mpiLibrary, Join: join, JoinDeadline: refusalJoinDeadline})
	config := job.Config{
		Watchdog: watchdog.Config{
			Launcher: p.launcher,
			Deadline: DefaultDeadline,
			Conclude: func(ending error, _ bool) error { return ending },
		},
		Version: version.String(),
		Prepare: func() (int, error) { return 1, err },
		Connect: func() (exchange.Exchange, error) {
			joined, joinErr := p.connect()
			if joinErr != nil && (p.launcher.OverTCP() || p.launcherErr != nil) {
				return exchange.Alone, nil //nolint:nilerr // the bad command line matters more
			}
			return joined, joinErr
		},
	}
	return job.Run(config, func(*job.Team) error {
		return errors.New("a refused job has no work") // never reached, because Prepare fails
	})
}

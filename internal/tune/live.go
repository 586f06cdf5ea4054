package tune

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"

	"ncclbench/internal/backend"
	"ncclbench/internal/backend/gpu"
	"ncclbench/internal/collective"
	"ncclbench/internal/exit"
	"ncclbench/internal/group"
	"ncclbench/internal/job"
	"ncclbench/internal/measure"
	"ncclbench/internal/nccl"
	"ncclbench/internal/plan"
	"ncclbench/internal/result"
	"ncclbench/internal/session"
	"ncclbench/internal/units"
)

// Collectives are those for which NCCL has algorithms to choose from.
var Collectives = []*collective.Collective{
	collective.AllReduce, collective.AllGather, collective.ReduceScatter, collective.Broadcast, collective.Reduce,
}

var channelCounts = []int{4, 8, 16, 32}

const (
	// readingSeconds is the budget of one reading. Certainty comes from repeating them.
	readingSeconds = 0.002
	// commBytes is more than a communicator takes of a GPU's memory.
	commBytes = 2 * units.GiB
)

// Live is a tuning of the job that it runs in. The ranks of a process share one.
type Live struct {
	Plan      *plan.Plan
	Threshold float64

	// The watchdog may ask for the outcomes while rank 0 is still at work.
	mutex    sync.Mutex
	outcomes []Outcome
}

// question asks every rank to time trials of one of the plan's series.
type question struct {
	Series int
	Trials []Trial
}

// lab is one rank's communicators.
type lab struct {
	*measure.Bench
	whole   *group.Groups
	series  []plan.Series
	enabled []nccl.Enabled
	// channelLimit is 0 unless ranks share a GPU.
	channelLimit int
	comms        map[Instance]backend.Comm
	opened       []Instance
}

// Run is one rank's part in the tuning.
func (l *Live) Run(rank *session.Rank) error {
	b := &lab{Bench: &measure.Bench{Rank: rank, Method: l.Plan.Method}, whole: group.Whole(rank.Size), comms: map[Instance]backend.Comm{}}
	b.Method.Explain, b.Method.MaxSeconds = true, readingSeconds
	var err error
	if b.series, _, err = l.Plan.Expand(rank.Abilities, b.whole.Sizes()); err != nil {
		return job.Verdict(err)
	}
	if err := rank.Agree(obstacle(rank)); err != nil {
		return err
	}
	if rank.Crowd > 1 {
		b.channelLimit = gpu.SharedChannels(rank.Crowd)
	}
	b.Once(func() { b.Driver.LogChoices(true) })
	b.open(Instance{})
	b.Once(func() { b.Driver.LogChoices(false) })
	if rank.Rank == 0 {
		b.enabled = b.Driver.Enabled()
	}
	if b.enabled = job.Share(b.Team, b.enabled); b.enabled == nil {
		return job.Verdict(errors.New("NCCL's log does not say which algorithms it has enabled, so none is known to be safe to try"))
	}
	room, who := b.Room()
	sizes, buffer, note, err := l.Plan.Fit(room/2, who, b.whole.Sizes()) // the other half is for communicators
	if err != nil {
		return job.Verdict(err)
	}
	if note != "" {
		b.Note(note)
	}
	b.Allocate(buffer, nil)
	b.Tolerant = true // NCCL refuses some enabled pairs for some types
	job.Conduct(b.Team, func(ask func(question) []Reading) { err = l.lead(b, sizes, ask) }, b.serve)
	b.LearnTransports()
	return job.Verdict(err)
}

func obstacle(rank *session.Rank) error {
	switch {
	case rank.Size == 1:
		return exit.Usagef("with one rank NCCL only copies, so there is nothing to tune; use -g or mpirun")
	case rank.Abilities.NCCL < nccl.WithScopedAlgo:
		return fmt.Errorf("tune needs NCCL %s or later, which can set an algorithm for one collective; this is %s", nccl.WithScopedAlgo, rank.Abilities.NCCL)
	case os.Getenv("NCCL_ALGO")+os.Getenv("NCCL_PROTO") != "":
		return exit.Usagef("NCCL_ALGO or NCCL_PROTO is set, which hides NCCL's defaults and what it holds safe; unset both")
	}
	return nil
}

func (l *Live) lead(b *lab, sizes []int64, ask func(question) []Reading) error {
	for index, series := range b.series {
		fmt.Fprintf(os.Stderr, "tuning %s\n", series.Name())
		search := Search{
			Series: series.Name(), Channels: b.channels(), Threshold: l.Threshold,
			Lab: func(trials []Trial) []Reading { return ask(question{index, trials}) },
		}
		for _, c := range l.Plan.Cases(series, sizes, b.whole.Sizes()) {
			if !c.InPlace {
				search.Sizes = append(search.Sizes, c.Size)
			}
		}
		for _, e := range b.enabled {
			if e.Collective == series.Collective.Name {
				search.Pairs = append(search.Pairs, Setting{Algorithm: e.Algorithm, Protocol: e.Protocol})
			}
		}
		outcome, err := search.Run()
		if err != nil {
			return exit.Errorf(exit.BadVerdict, "%s does not work with NCCL's defaults, so there is nothing to tune: %v", series.Name(), err)
		}
		l.mutex.Lock()
		l.outcomes = append(l.outcomes, outcome)
		l.mutex.Unlock()
		b.Add(nil)
	}
	return nil
}

func (b *lab) channels() []int {
	for _, name := range []string{"NCCL_MIN_CTAS", "NCCL_MAX_CTAS", "NCCL_MIN_NCHANNELS", "NCCL_MAX_NCHANNELS"} {
		if os.Getenv(name) != "" {
			b.Note(name + " is set and overrides any channel count, so none is tried")
			return nil
		}
	}
	return slices.DeleteFunc(slices.Clone(channelCounts), func(count int) bool { return b.channelLimit > 0 && count >= b.channelLimit })
}

// open makes a communicator. NCCL reads the two variables anew for each.
func (b *lab) open(instance Instance) {
	setting := instance.Setting
	var collectives []string
	for _, e := range b.enabled {
		if e.Algorithm == setting.Algorithm && e.Protocol == setting.Protocol {
			collectives = append(collectives, e.Collective)
		}
	}
	b.Once(func() {
		algorithm, protocol := setting.scoped(collectives...)
		for name, value := range map[string]string{"NCCL_ALGO": algorithm, "NCCL_PROTO": protocol} {
			if _ = os.Unsetenv(name); value != "" { // both fail only on a malformed name
				_ = os.Setenv(name, value)
			}
		}
	})
	config := nccl.Config{MinCTAs: setting.Channels, MaxCTAs: setting.Channels}
	if setting.Channels == 0 {
		config.MaxCTAs = b.channelLimit
	}
	comm, err := b.Connect(b.whole, backend.CommOptions{Config: config, PerThread: true})
	if err != nil {
		b.Fail(fmt.Errorf("with %s: %w", setting, err))
	}
	b.comms[instance], b.opened = comm, append(b.opened, instance)
}

// makeRoom closes the oldest communicators that are not needed, if memory is short. To close one takes long, so most stay.
func (b *lab) makeRoom(needed []Trial) {
	for _, instance := range slices.Clone(b.opened) {
		if room, _ := b.Room(); 2*room > commBytes {
			return
		}
		if !slices.ContainsFunc(needed, func(t Trial) bool { return t.Instance == instance }) {
			b.close(instance, backend.Comm.Close)
		}
	}
}

func (b *lab) close(instance Instance, how func(backend.Comm) error) {
	if err := how(b.comms[instance]); err != nil {
		b.Fail(err)
	}
	delete(b.comms, instance)
	b.opened = slices.DeleteFunc(b.opened, func(i Instance) bool { return i == instance })
}

func (b *lab) serve(q question) []Reading {
	tasks := make([]measure.Task, len(q.Trials))
	for i, trial := range q.Trials {
		if b.comms[trial.Instance] == nil {
			b.makeRoom(q.Trials)
			b.open(trial.Instance)
		}
		tasks[i] = measure.Task{Case: plan.Case{Series: b.series[q.Series], Size: trial.Size}, Groups: b.whole, Comm: b.comms[trial.Instance]}
	}
	readings := make([]Reading, len(tasks))
	var failed []Instance
	for i, outcome := range b.Measure(tasks) {
		switch {
		case outcome.Failures != nil:
			readings[i].Fault, failed = outcome.Failures[0].Message, append(failed, q.Trials[i].Instance)
		case outcome.Rows[0].Check == result.Wrong:
			readings[i].Fault = "wrong data at " + outcome.Rows[0].Fault.String()
		default:
			readings[i] = Reading{Micros: outcome.Rows[0].Time, Choice: outcome.Rows[0].Choice}
		}
	}
	for _, instance := range job.Share(b.Team, failed) {
		b.close(instance, backend.Comm.Abort)
	}
	return readings
}

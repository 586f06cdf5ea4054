package tune

import (
	"errors"
	"fmt"
	"os"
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
	"ncclbench/internal/session"
)

// Collectives are those for which NCCL has algorithms to choose from.
var Collectives = []*collective.Collective{
	collective.AllReduce, collective.AllGather, collective.ReduceScatter, collective.Broadcast, collective.Reduce,
}

// readingSeconds is the budget of one reading. Certainty comes from repeating them.
const readingSeconds = 0.002

// Live is a tuning of the job that it runs in. The ranks of a process share one.
type Live struct {
	Plan      *plan.Plan
	Threshold float64

	// The watchdog may ask for the outcomes while rank 0 is still at work.
	mutex    sync.Mutex
	outcomes []Outcome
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
	b.connect(Instance{})
	b.Once(func() { b.Driver.LogChoices(false) })
	if rank.Rank == 0 {
		b.enabled = b.Driver.Enabled()
	}
	if b.enabled = job.Share(b.Team, b.enabled); b.enabled == nil {
		return job.Verdict(errors.New("NCCL's log does not say which algorithms it has enabled, so none is known to be safe to try.\n" +
			"With NCCL_DEBUG=INFO and NCCL_DEBUG_SUBSYS=INIT,TUNING it always does, but it then also logs every operation, which slows small ones"))
	}
	room, who := b.Room()
	sizes, buffer, note, err := l.Plan.Fit(room/2, who, b.whole.Sizes()) // the other half is for communicators
	if err != nil {
		return job.Verdict(err)
	}
	if note != "" {
		b.Note(note)
	}
	b.Allocate(buffer, room/2, nil)
	b.learnGuards(sizes[len(sizes)-1])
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
			Pairs: b.guards.allowed(b.enabled, series.Collective.Name),
			Lab:   func(trials []Trial) []Reading { return ask(question{index, trials}) },
		}
		for _, c := range l.Plan.Cases(series, sizes, b.whole.Sizes()) {
			if !c.InPlace {
				search.Sizes = append(search.Sizes, c.Size)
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

// Package tune runs `ncclbench tune` on a live job.
// The package tuning chooses what to time and judges it. This one makes the communicators and times them.
package tune

import (
	"fmt"

	"ncclbench/internal/backend"
	"ncclbench/internal/base/console"
	"ncclbench/internal/base/exit"
	"ncclbench/internal/base/ncclversion"
	"ncclbench/internal/collective"
	"ncclbench/internal/job"
	"ncclbench/internal/plan"
	"ncclbench/internal/plan/group"
	"ncclbench/internal/result"
	"ncclbench/internal/session"
	"ncclbench/internal/verdict"
	"ncclbench/internal/verdict/tuning"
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

	outcomes session.Findings[[]tuning.Outcome]
}

// Run is one rank's part in the tuning.
func (live *Live) Run(rank *session.Rank) error {
	bench := rank.NewBench(live.Plan.Method)
	bench.Method.Explain, bench.Method.MaxSeconds = true, readingSeconds
	l := &lab{team: rank.Team, bench: bench, whole: group.Whole(rank.Team.Size), comms: map[tuning.Instance]backend.Comm{}}
	var err error
	if l.series, _, err = live.Plan.Expand(rank.Abilities, l.whole.Sizes()); err != nil {
		return job.InStep(err)
	}
	if err := rank.Team.Agree(obstacle(rank, bench.Tuner.Locks())); err != nil {
		return err
	}
	if rank.MostSharers > 1 {
		l.channelLimit = bench.Tuner.ChannelLimit(rank.MostSharers)
	}
	if err := l.openDefault(); err != nil {
		return job.InStep(err)
	}
	room, who := bench.Room()
	room /= 2 // the other half is for communicators
	sizes, buffer, note, err := live.Plan.Fit(room, who, l.whole.Sizes())
	if err != nil {
		return job.InStep(err)
	}
	if note != "" {
		rank.Note(note)
	}
	bench.Allocate(buffer, room, nil)
	l.learnLocks(sizes[len(sizes)-1])
	bench.Tolerant = true // NCCL refuses some enabled pairs for some types
	lead := func(ask func(question) []tuning.Reading) { err = live.lead(rank, l, sizes, ask) }
	job.LeadAndServe(rank.Team, lead, l.serve)
	rank.LearnTransports()
	return job.InStep(err)
}

// obstacle returns the reason why this rank cannot tune, or nil.
func obstacle(rank *session.Rank, locks backend.Locks) error {
	switch {
	case rank.Team.Size == 1:
		return exit.Usagef("with one rank NCCL only copies, so there is nothing to tune; use -g or mpirun")
	case rank.Abilities.NCCL < ncclversion.WithScopedAlgo:
		return fmt.Errorf("tune needs NCCL %s or later, which can set an algorithm for one collective; this is %s", ncclversion.WithScopedAlgo, rank.Abilities.NCCL)
	case locks.Algorithm != "" || locks.Protocol != "":
		return exit.Usagef("NCCL_ALGO or NCCL_PROTO is set, which hides NCCL's defaults and what it holds safe; unset both")
	}
	return nil
}

// lead runs on rank 0, and tunes each series in turn.
func (live *Live) lead(rank *session.Rank, l *lab, sizes []int64, ask func(question) []tuning.Reading) error {
	for index, series := range l.series {
		console.Progress("tuning %s", series.Name())
		search := tuning.Search{
			Series:    series.Name(),
			Pairs:     l.settingsToTry(series.Collective.Name),
			Channels:  l.channelsToTry(),
			Threshold: live.Threshold,
			Lab:       func(trials []tuning.Trial) []tuning.Reading { return ask(question{index, trials}) },
		}
		for _, c := range live.Plan.Cases(series, sizes, l.whole.Sizes()) {
			if !c.InPlace {
				search.Sizes = append(search.Sizes, c.Size)
			}
		}
		outcome, err := search.Run()
		if err != nil {
			return exit.Errorf(exit.BadVerdict, "%s does not work with NCCL's defaults, so there is nothing to tune: %v", series.Name(), err)
		}
		live.outcomes.Update(func(all *[]tuning.Outcome) { *all = append(*all, outcome) })
		rank.Add(nil)
	}
	return nil
}

// Report returns the collectives that have been tuned so far, given how the job stands.
func (live *Live) Report(run *result.Run, envelope verdict.Envelope) *tuning.Report {
	return tuning.NewReport(run, envelope, live.outcomes.Snapshot())
}

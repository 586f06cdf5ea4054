// Package diagnose runs the scan of `ncclbench diagnose` on a live job.
// The package diagnosis chooses the rounds and draws the verdict. This one measures them.
package diagnose

import (
	"fmt"

	"ncclbench/internal/base/console"
	"ncclbench/internal/base/exit"
	"ncclbench/internal/base/units"
	"ncclbench/internal/job"
	"ncclbench/internal/plan"
	"ncclbench/internal/result"
	"ncclbench/internal/session"
	"ncclbench/internal/verdict"
	"ncclbench/internal/verdict/diagnosis"
)

// The size of a transfer, unless -e gives one: enough to saturate a link.
const (
	DefaultBytes     = 256 * units.MiB
	DefaultHostBytes = 4 * units.MiB
)

var method = result.Method{
	Statistic: result.Median, Across: result.Slowest, Precision: 0.01, MaxSeconds: 0.1,
	Checks: 1, CheckEveryBatch: true, Warmups: 1, Aggregate: 1,
}

// Live is a scan of the job that it runs in. The ranks of a process share one.
type Live struct {
	diagnosis.Options
	Bytes int64

	scan session.Findings[diagnosis.LiveScan]
}

// Run is one rank's part in the scan.
func (l *Live) Run(rank *session.Rank) error {
	bench := rank.NewBench(method)
	// An MPI call cannot be aborted, so there a failure ends the job.
	bench.Tolerant = rank.Abilities.Backend == result.NCCL
	room, who := bench.Room()
	if l.Bytes > room {
		return job.InStep(plan.DoesNotFit(l.Bytes, room, who))
	}
	bench.Allocate(l.Bytes, room, nil)
	o := &observer{rank: rank, bench: bench, bytes: l.Bytes}
	lead := func(ask func(diagnosis.Round) []diagnosis.Observation) { l.lead(rank, ask) }
	job.LeadAndServe(rank.Team, lead, o.observe)
	if rank.Team.Rank != 0 {
		return nil
	}
	return job.InStep(exit.Silently(l.Report(rank.Snapshot(), verdict.Envelope{}).ExitCode))
}

// lead runs on rank 0, and has all ranks measure each round that the scan asks for.
func (l *Live) lead(rank *session.Rank, ask func(diagnosis.Round) []diagnosis.Observation) {
	fleet := diagnosis.FleetOf(rank.Snapshot())
	l.scan.Update(func(scan *diagnosis.LiveScan) { scan.Fleet = fleet })
	rounds := 0
	diagnosis.Scan(fleet, l.Options, func(round diagnosis.Round) []diagnosis.Observation {
		rounds++
		console.Progress("round %d, %s: %s", rounds, round.Stage, units.Count(len(round.Sets), "set"))
		observations := ask(round)
		l.scan.Update(func(scan *diagnosis.LiveScan) {
			scan.Observations = append(scan.Observations, observations...)
		})
		rank.Add(nil)
		return observations
	})
	l.scan.Update(func(scan *diagnosis.LiveScan) { scan.Finished = true })
}

// Report says what has been learned so far, given how the job stands.
func (l *Live) Report(run *result.Run, envelope verdict.Envelope) *diagnosis.Report {
	envelope.About = append(envelope.About, fmt.Sprintf("%-11s%s a transfer, checked; slow is %g%% below the healthy level",
		"Method:", units.Bytes(l.Bytes), 100*l.Threshold))
	return diagnosis.JudgeLive(run, envelope, l.scan.Snapshot(), l.Options)
}

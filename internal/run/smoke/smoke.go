// Package smoke answers "does this machine work?": every collective at three
// sizes, then each device and each link alone, held against its like.
package smoke

import (
	"slices"

	"ncclbench/internal/backend"
	"ncclbench/internal/base/units"
	"ncclbench/internal/collective"
	"ncclbench/internal/dtype"
	"ncclbench/internal/job"
	"ncclbench/internal/measure"
	"ncclbench/internal/plan"
	"ncclbench/internal/plan/group"
	"ncclbench/internal/result"
	"ncclbench/internal/run/sweep"
	"ncclbench/internal/session"
	"ncclbench/internal/verdict/probes"
)

// The large size, unless -e gives one.
const (
	largeBytes     = 128 * units.MiB
	largeHostBytes = 8 * units.MiB
)

const (
	// oddBytes is a prime number of floats, which no chunk or channel divides evenly.
	oddBytes = 4 * 250_007
	// smallBytesPerRank leaves every rank a block, even in an uneven collective.
	smallBytesPerRank = 64
	// attempts is how often probes are measured before one is called slow.
	attempts = 3
)

// Plan resolves a smoke test's request.
func Plan(request plan.Request) (*plan.Plan, error) {
	request.Method.CheckEveryBatch = true
	p, err := request.Resolve(plan.NoVariables)
	switch {
	case err != nil || p.FirmMax:
	case request.Backend == result.MPI:
		p.Method.MaxBytes = largeHostBytes
	default:
		p.Method.MaxBytes = largeBytes
	}
	return p, err
}

// Run is one rank's part in a smoke test.
func Run(rank *session.Rank, p plan.Plan) error {
	large := p.Method.MaxBytes
	p.FixedSizes = []int64{min(large, smallBytesPerRank*int64(rank.Team.Size)), min(large, oddBytes), large}
	slices.Sort(p.FixedSizes)
	p.Method.MinBytes, p.Method.StepFactor, p.Method.GPUsPerThread = p.FixedSizes[0], 0, rank.Team.Threads
	return sweep.Run(rank, &p, sweep.Options{Then: probe})
}

func probe(rank *session.Rank, bench *measure.Bench, comm backend.Comm, bytes int64) error {
	rounds := append([][][]int{alone(bench.Team.Size)}, linkRounds(bench.Team.Nodes())...)
	var best []result.Probe
	for attempt := 1; ; attempt++ {
		var measured []result.Probe
		for _, round := range rounds {
			measured = append(measured, measureRound(bench, comm, bytes, round)...)
		}
		for i := range best {
			if measured[i].GBs = max(measured[i].GBs, best[i].GBs); best[i].Fault != nil {
				measured[i].Fault = best[i].Fault
			}
		}
		best = measured
		rank.Record(func(run *result.Run) { run.Probes = measured })
		if job.Share(bench.Team, attempt == attempts || !probes.AnySlow(rank.Snapshot())) {
			return probes.Judge(rank.Snapshot())
		}
	}
}

// measureRound has lone ranks copy, or pairs exchange, all at the same time.
func measureRound(bench *measure.Bench, comm backend.Comm, bytes int64, round [][]int) (measured []result.Probe) {
	series := plan.Series{Collective: collective.SendRecv, Type: dtype.Uint8}
	if len(round[0]) == 1 {
		series.Collective = collective.Copy
	}
	task := measure.Task{Case: plan.Case{Series: series, Size: bytes}, Groups: group.Of(bench.Team.Size, round), Comm: comm, WithinWorld: true}
	for _, outcome := range bench.Measure([]measure.Task{task}) {
		for _, row := range outcome.Rows {
			measured = append(measured, result.Probe{
				Ranks: round[row.Group], GBs: float64(row.Bytes) / row.Best() / 1e3, Fault: row.Fault,
			})
		}
	}
	return measured
}

func alone(ranks int) (round [][]int) {
	for rank := range ranks {
		round = append(round, []int{rank})
	}
	return round
}

// linkRounds pairs every two ranks of a host, and each rank with its like on the
// next host, in rounds of disjoint pairs. To try more pairs of hosts is the work of diagnose.
func linkRounds(nodes [][]int) (rounds [][][]int) {
	for _, ranks := range nodes {
		for i := range group.Rounds(len(ranks)) {
			if i == len(rounds) {
				rounds = append(rounds, nil)
			}
			rounds[i] = append(rounds[i], group.Pairs(ranks, i)...)
		}
	}
	rails := func(a, b []int) (pairs [][]int) {
		for local := range min(len(a), len(b)) {
			pairs = append(pairs, []int{min(a[local], b[local]), max(a[local], b[local])})
		}
		return pairs
	}
	var across [][]int
	for node := 0; node+1 < len(nodes); node += 2 {
		across = append(across, rails(nodes[node], nodes[node+1])...)
	}
	if across != nil {
		rounds = append(rounds, across)
	}
	if len(nodes) > 1 && len(nodes)%2 == 1 {
		rounds = append(rounds, rails(nodes[0], nodes[len(nodes)-1]), rails(nodes[1], nodes[len(nodes)-1]))
	}
	return rounds
}

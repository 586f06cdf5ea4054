// Package smoke runs `ncclbench smoke`, which answers the question "does this machine work?"
//
// First it sweeps every collective at a small, an odd and a large size, and checks the data of
// every batch. Then it measures probes. A probe is the speed of one device that copies its own
// memory, or of one link between two ranks. The probes run in rounds, and no rank takes part in two
// probes of the same round.
//
// The package probes compares each device or link with the others of its kind. If any is slow, all
// probes are measured again, up to three times in all, and each keeps its best speed.
package smoke

import (
	"slices"

	"ncclbench/internal/backend"
	"ncclbench/internal/base/units"
	"ncclbench/internal/collective"
	"ncclbench/internal/dtype"
	"ncclbench/internal/measure"
	"ncclbench/internal/plan"
	"ncclbench/internal/plan/group"
	"ncclbench/internal/result"
	"ncclbench/internal/run/sweep"
	"ncclbench/internal/session"
	"ncclbench/internal/verdict/probes"
)

// The large size, on GPUs and in host memory, unless -e gives another.
const (
	largeBytes     = 128 * units.MiB
	largeHostBytes = 8 * units.MiB
)

const (
	// oddBytes is a prime number of floats, which no chunk or channel divides evenly.
	oddBytes = 4 * 250_007
	// smallBytesPerRank is enough to give every rank a block, even in an uneven collective.
	smallBytesPerRank = 64
	// attempts is how many times a slow probe is measured before it fails.
	attempts = 3
)

// Plan turns a request into the plan of a smoke test.
func Plan(request plan.Request) (*plan.Plan, error) {
	request.Method.CheckEveryBatch = true
	p, err := request.Resolve(plan.NoVariables)
	if err != nil || p.MaxGiven {
		return p, err
	}
	p.Method.MaxBytes = largeBytes
	if request.Backend == result.MPI {
		p.Method.MaxBytes = largeHostBytes
	}
	return p, nil
}

// Run is one rank's part in a smoke test.
func Run(rank *session.Rank, p plan.Plan) error {
	large := p.Method.MaxBytes
	small := min(large, smallBytesPerRank*int64(rank.Team.Size))
	odd := min(large, oddBytes)
	p.FixedSizes = []int64{small, odd, large}
	slices.Sort(p.FixedSizes)
	p.Method.MinBytes = p.FixedSizes[0]
	p.Method.StepFactor = 0
	p.Method.GPUsPerThread = rank.Team.Threads
	return sweep.Run(rank, &p, sweep.Options{Then: runProbes})
}

// runProbes measures each device and each link, and returns the verdict on rank 0.
func runProbes(rank *session.Rank, bench *measure.Bench, comm backend.Comm, bytes int64) error {
	rounds := []round{deviceRound(bench.Team.Size)}
	rounds = append(rounds, linkRounds(bench.Team.Nodes())...)
	var best []result.Probe
	for attempt := 1; ; attempt++ {
		var measured []result.Probe
		for _, sets := range rounds {
			measured = append(measured, measureRound(bench, comm, bytes, sets)...)
		}
		// Each probe keeps its best speed, and the first wrong data that it saw.
		for i := range best {
			measured[i].GBs = max(measured[i].GBs, best[i].GBs)
			if best[i].Fault != nil {
				measured[i].Fault = best[i].Fault
			}
		}
		best = measured
		rank.Record(func(run *result.Run) { run.Probes = measured })

		done := attempt == attempts || !probes.AnySlow(rank.Snapshot())
		done = bench.Team.Share(done) // rank 0 decides
		if done {
			return probes.Judge(rank.Snapshot())
		}
	}
}

// measureRound measures all probes of a round at the same time.
// A single rank copies its own memory, and the two ranks of a pair exchange data.
func measureRound(bench *measure.Bench, comm backend.Comm, bytes int64, sets round) []result.Probe {
	series := plan.Series{Collective: collective.SendRecv, Type: dtype.Uint8}
	if len(sets[0]) == 1 {
		series.Collective = collective.Copy
	}
	task := measure.Task{
		Case:        plan.Case{Series: series, Size: bytes},
		Groups:      group.Of(bench.Team.Size, sets),
		Comm:        comm,
		WithinWorld: true,
	}
	var measured []result.Probe
	outcomes := bench.Measure([]measure.Task{task})
	for _, outcome := range outcomes {
		for _, row := range outcome.Rows {
			measured = append(measured, result.Probe{
				Ranks: sets[row.Group],
				GBs:   float64(row.Bytes) / row.Best() / 1e3,
				Fault: row.Fault,
			})
		}
	}
	return measured
}

// round lists the ranks of each probe that runs at the same time: one for a device, two for a link.
type round [][]int

// deviceRound returns the round in which every rank is alone.
func deviceRound(ranks int) (sets round) {
	for rank := range ranks {
		sets = append(sets, []int{rank})
	}
	return sets
}

// linkRounds returns the rounds that test the links. nodes lists the ranks of each node.
// Within a node, every two ranks form a pair. Between nodes, only a few pairs of nodes are tested,
// enough to include every node. Testing more pairs of nodes is left to diagnose.
func linkRounds(nodes [][]int) (rounds []round) {
	for _, ranks := range nodes {
		for i := range group.Rounds(len(ranks)) {
			if i == len(rounds) {
				rounds = append(rounds, nil)
			}
			rounds[i] = append(rounds[i], group.Pairs(ranks, i)...)
		}
	}

	var betweenNodes round
	for node := 0; node+1 < len(nodes); node += 2 {
		betweenNodes = append(betweenNodes, pairByLocalRank(nodes[node], nodes[node+1])...)
	}
	if betweenNodes != nil {
		rounds = append(rounds, betweenNodes)
	}
	// With an odd number of nodes, the last node has had no partner yet.
	if len(nodes) > 1 && len(nodes)%2 == 1 {
		last := nodes[len(nodes)-1]
		rounds = append(rounds, pairByLocalRank(nodes[0], last), pairByLocalRank(nodes[1], last))
	}
	return rounds
}

// pairByLocalRank pairs each rank of one node with the same local rank on another node.
func pairByLocalRank(nodeA, nodeB []int) (pairs round) {
	for local := range min(len(nodeA), len(nodeB)) {
		a, b := nodeA[local], nodeB[local]
		pairs = append(pairs, []int{min(a, b), max(a, b)})
	}
	return pairs
}

package sweep

import (
	"ncclbench/internal/measure"
	"ncclbench/internal/result"
)

// memoryGauge tracks a device's free memory for -M. It must be read four times: before the
// communicator is made, before the buffers are allocated, before the collectives, and after them.
type memoryGauge struct {
	bench   *measure.Bench
	enabled bool
	// free has this rank's share of the free bytes at each reading.
	free []int64
}

// read takes one reading. Every rank must call it.
func (g *memoryGauge) read() {
	if !g.enabled {
		return
	}
	g.bench.Team.Barrier()
	// Ranks that share a memory each see what all of them use, so each counts only its share.
	g.free = append(g.free, g.bench.FreeBytes()/int64(g.bench.Sharers))
	g.bench.Team.Barrier()
}

// record puts in the result the most memory that any rank used for each step.
// Every rank must call it.
func (g *memoryGauge) record() {
	if !g.enabled {
		return
	}
	var most result.Memory
	freeByRank := g.bench.Team.Collect(g.free)
	for _, free := range freeByRank {
		most.Communicator = max(most.Communicator, free[0]-free[1])
		most.Buffers = max(most.Buffers, free[1]-free[2])
		most.Collectives = max(most.Collectives, free[2]-free[3])
	}
	g.bench.Recorder.Record(func(run *result.Run) { run.Memory = &most })
}

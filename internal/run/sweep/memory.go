package sweep

import (
	"ncclbench/internal/job"
	"ncclbench/internal/measure"
	"ncclbench/internal/result"
)

// gauge follows a device's free memory for -M. It is read before the
// communicator, before the buffers, before the collectives and after them.
type gauge struct {
	bench *measure.Bench
	on    bool
	free  []int64
}

func (g *gauge) read() {
	if g.on {
		// Ranks that share a memory all see its whole use.
		g.bench.Team.Barrier()
		g.free = append(g.free, g.bench.FreeBytes()/int64(g.bench.Sharers))
		g.bench.Team.Barrier()
	}
}

func (g *gauge) record() {
	if !g.on {
		return
	}
	var most result.Memory
	for _, free := range job.Collect(g.bench.Team, g.free) {
		most.Communicator = max(most.Communicator, free[0]-free[1])
		most.Buffers = max(most.Buffers, free[1]-free[2])
		most.Collectives = max(most.Collectives, free[2]-free[3])
	}
	g.bench.Recorder.Record(func(run *result.Run) { run.Memory = &most })
}

package plan

import (
	"fmt"
	"math"

	"ncclbench/internal/base/ncclversion"
	"ncclbench/internal/collective"
	"ncclbench/internal/dtype"
	"ncclbench/internal/result"
)

// Abilities is what every rank can do.
type Abilities struct {
	Backend string
	NCCL    ncclversion.Version
	// Compute is the compute capability times ten.
	Compute int
}

// MPIHasOp reports whether MPI has a reduction.
func MPIHasOp(op dtype.Op) bool { return op != dtype.Avg && op != dtype.MulSum }

// MPIReduces reports whether MPI has the arithmetic of a type. It has no floats of under 32 bits.
func MPIReduces(t dtype.Type) bool { return !t.IsFloat() || t.Size() >= 4 }

// hopper is the compute capability at which NCCL starts to reduce fp8.
const hopper = 90

// Lacks says why a combination cannot run on so many ranks, or returns "" if it can.
func (a Abilities) Lacks(c *collective.Collective, t dtype.Type, op dtype.Op, ranks int) string {
	onMPI := a.Backend == result.MPI
	switch {
	case c.PowerOfTwo && ranks&(ranks-1) != 0:
		return fmt.Sprintf("it needs a power of two of ranks, not %d", ranks)
	case !onMPI && t.IsFP8() && a.NCCL < ncclversion.WithFP8:
		return fmt.Sprintf("fp8 needs NCCL %s, not %s", ncclversion.WithFP8, a.NCCL)
	case !c.Reduces:
		return ""
	case onMPI && !MPIHasOp(op):
		return "MPI has no such operation"
	case onMPI && !MPIReduces(t):
		return "MPI cannot reduce this type"
	case t.IsFP8() && a.Compute < hopper:
		return "NCCL reduces fp8 only from compute capability 9.0 on"
	case t.IsFP8() && ranks == 1 && (op == dtype.Avg || op == dtype.MulSum):
		return "NCCL cannot scale fp8 on a single rank"
	}
	return ""
}

// MaxElements returns the most elements that one buffer may hold.
func (a Abilities) MaxElements() int64 {
	if a.Backend == result.MPI {
		return math.MaxInt32
	}
	return math.MaxInt64
}

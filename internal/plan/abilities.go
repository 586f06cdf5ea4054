package plan

import (
	"fmt"
	"math"

	"ncclbench/internal/base/ncclversion"
	"ncclbench/internal/collective"
	"ncclbench/internal/dtype"
	"ncclbench/internal/result"
)

// Abilities describes the backend, library and GPU features that all ranks have.
type Abilities struct {
	Backend string
	NCCL    ncclversion.Version
	// Compute is the compute capability times ten.
	Compute int
}

// MPIHasOp reports whether MPI has the reduction op.
func MPIHasOp(op dtype.Op) bool { return op != dtype.Avg && op != dtype.MulSum }

// MPIReduces reports whether MPI can reduce a type. It cannot reduce floats of under 32 bits.
func MPIReduces(t dtype.Type) bool { return !t.IsFloat() || t.Size() >= 4 }

// minFP8Compute is the lowest compute capability on which NCCL reduces fp8: that of Hopper.
const minFP8Compute = 90

// WhyCannotRun says why a collective cannot run with this type, operation and number of ranks.
// It returns "" if the collective can run.
func (a Abilities) WhyCannotRun(
	c *collective.Collective, t dtype.Type, op dtype.Op, ranks int,
) string {
	onMPI := a.Backend == result.MPI
	ranksArePowerOfTwo := ranks&(ranks-1) == 0
	scales := op == dtype.Avg || op == dtype.MulSum
	switch {
	case c.PowerOfTwo && !ranksArePowerOfTwo:
		return fmt.Sprintf("the number of ranks must be a power of two, not %d", ranks)
	case !onMPI && t.IsFP8() && a.NCCL < ncclversion.WithFP8:
		return fmt.Sprintf("fp8 needs NCCL %s or later, not %s", ncclversion.WithFP8, a.NCCL)
	case !c.Reduces:
		return ""
	case onMPI && !MPIHasOp(op):
		return "MPI has no such operation"
	case onMPI && !MPIReduces(t):
		return "MPI cannot reduce this type"
	case t.IsFP8() && a.Compute < minFP8Compute:
		return "NCCL needs compute capability 9.0 or higher to reduce fp8"
	case t.IsFP8() && ranks == 1 && scales:
		return "NCCL cannot scale fp8 on a single rank"
	}
	return ""
}

// MaxElements returns the most elements that one buffer may have.
func (a Abilities) MaxElements() int64 {
	if a.Backend == result.MPI {
		return math.MaxInt32
	}
	return math.MaxInt64
}

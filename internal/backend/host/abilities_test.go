package host

import (
	"testing"

	"ncclbench/internal/dtype"
	"ncclbench/internal/mpi"
	"ncclbench/internal/plan"
)

// Plans cannot ask the binding, so they have their own list of what MPI can do.
func TestPlansKnowWhatTheBindingHas(t *testing.T) {
	for _, kind := range dtype.Types {
		if plan.MPIReduces(kind) != mpi.CanReduce(kind) {
			t.Errorf("they disagree on the type %s", kind)
		}
	}
	for _, op := range dtype.Ops {
		if plan.MPIHasOp(op) != mpi.HasOp(op) {
			t.Errorf("they disagree on the reduction %s", op)
		}
	}
}

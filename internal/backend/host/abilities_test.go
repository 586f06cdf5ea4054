package host

import (
	"testing"

	"ncclbench/internal/dtype"
	"ncclbench/internal/mpi"
	"ncclbench/internal/plan"
)

// Package plan may not import package mpi, so it has its own list of what MPI can do.
func TestPlansKnowWhatTheBindingHas(t *testing.T) {
	for _, kind := range dtype.Types {
		if plan.MPIReduces(kind) != mpi.CanReduce(kind) {
			t.Errorf("plan and mpi disagree on the type %s", kind)
		}
	}
	for _, op := range dtype.Ops {
		if plan.MPIHasOp(op) != mpi.HasOp(op) {
			t.Errorf("plan and mpi disagree on the reduction %s", op)
		}
	}
}

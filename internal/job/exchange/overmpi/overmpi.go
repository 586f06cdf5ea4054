// Package overmpi carries a job's exchanges over MPI.
package overmpi

import (
	"ncclbench/internal/base/exit"
	"ncclbench/internal/job/launcher"
	"ncclbench/internal/mpi"
)

// Exchange implements exchange.Exchange on MPI's world.
type Exchange struct {
	Library *mpi.Library
	World   *mpi.Comm

	launcher launcher.Launcher
}

// Join loads the named MPI library, or one that suits the launcher, and starts it.
func Join(named string, by launcher.Launcher, level mpi.ThreadLevel) (*Exchange, error) {
	library, err := mpi.Load(named, by)
	if err != nil {
		return nil, err
	}
	world, err := library.Init(level)
	if err != nil {
		return nil, err
	}
	if err := by.CheckWorld(world.Size, library.Path); err != nil {
		return nil, err
	}
	return &Exchange{Library: library, World: world, launcher: by}, nil
}

// Index returns the process's rank in MPI's world.
func (e *Exchange) Index() int { return e.World.Rank }

// Count returns the size of MPI's world.
func (e *Exchange) Count() int { return e.World.Size }

// Barrier is MPI_Barrier.
func (e *Exchange) Barrier() error { return e.World.Barrier() }

// Broadcast is MPI_Bcast.
func (e *Exchange) Broadcast(record []byte) ([]byte, error) { return e.World.Broadcast(record) }

// Allgather is MPI_Allgather.
func (e *Exchange) Allgather(record []byte) ([]byte, error) { return e.World.Allgather(record) }

// Gather is MPI_Gatherv.
func (e *Exchange) Gather(record []byte) ([][]byte, error) { return e.World.Gatherv(record) }

// Close is MPI_Finalize.
func (e *Exchange) Close() error { return e.Library.Finalize() }

// Abort is MPI_Abort. Open MPI does not need it: it ends the job, with our code, when one process exits.
func (e *Exchange) Abort(code exit.Code) bool {
	if e.launcher.Kind == launcher.OpenMPI || e.launcher.Alone() {
		return false
	}
	go e.Library.Abort(int(code))
	return true
}

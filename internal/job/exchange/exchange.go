// Package exchange is how the processes of a job pass records to each other.
//
// The job needs only a few collective steps on bytes, so any transport can carry them.
// The package overmpi does so with MPI, and Alone serves a process that is the whole job.
package exchange

import "ncclbench/internal/base/exit"

// Exchange is one process's connection to all the processes of its job.
// Every process makes the same calls in the same order, from one thread. Only Abort is different.
type Exchange interface {
	// Index is this process's number, from 0 to Count-1.
	Index() int
	Count() int
	// Barrier waits for every process. It allocates nothing.
	Barrier() error
	// Broadcast returns the record of process 0, whatever its length.
	Broadcast(record []byte) ([]byte, error)
	// Allgather returns the records of all processes, joined in order. They must all have one length.
	Allgather(record []byte) ([]byte, error)
	// Gather returns the records of all processes on process 0, whatever their lengths, and nil elsewhere.
	Gather(record []byte) ([][]byte, error)
	// Close ends the exchange in good order.
	Close() error
	// Abort asks for the whole job to be ended with a code, where this process's exit would not do that.
	// Any thread may call it at any time. It does not wait, and reports whether it asked.
	Abort(code exit.Code) bool
}

// Alone is the exchange of a process that is the whole job.
var Alone Exchange = alone{}

type alone struct{}

func (alone) Index() int                              { return 0 }
func (alone) Count() int                              { return 1 }
func (alone) Barrier() error                          { return nil }
func (alone) Broadcast(record []byte) ([]byte, error) { return record, nil }
func (alone) Allgather(record []byte) ([]byte, error) { return record, nil }
func (alone) Gather(record []byte) ([][]byte, error)  { return [][]byte{record}, nil }
func (alone) Close() error                            { return nil }
func (alone) Abort(exit.Code) bool                    { return false }

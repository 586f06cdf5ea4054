package mpi

import (
	"ncclbench/internal/base/units"
	"ncclbench/internal/native"
)

// staging is the memory through which records go to and from MPI.
//
// MPI must never be given Go's memory. UCX and libfabric cache the registration of each buffer,
// and watch the C library to learn when pages are given back. Go gives pages back without the
// C library, so a later transfer could use stale pages. Staging memory is never given back.
type staging struct {
	memory []byte
}

// take returns a buffer of the given length. It is valid until the next call.
func (s *staging) take(length int) (native.Address, []byte, error) {
	const smallest = int(64 * units.KiB)
	if length > len(s.memory) || s.memory == nil {
		// The old memory stays mapped. Because the size doubles, all the old memory together
		// is smaller than the new memory.
		memory, err := native.Map(int64(max(length, 2*len(s.memory), smallest)))
		if err != nil {
			return 0, nil, err
		}
		s.memory = memory
	}
	return native.AddressOf(s.memory), s.memory[:length], nil
}

// put copies a record into the staging memory, and returns where it is.
func (s *staging) put(record []byte) (native.Address, error) {
	address, buffer, err := s.take(len(record))
	copy(buffer, record)
	return address, err
}

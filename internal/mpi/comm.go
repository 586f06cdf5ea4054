package mpi

import (
	"encoding/binary"
	"errors"
	"math"
	"unsafe"

	"ncclbench/internal/native"
)

// Comm is a communicator. Its exchanges copy Go memory during the call, and keep none.
type Comm struct {
	Rank, Size int

	library *Library
	handle  Handle
	bytes   uintptr // MPI_BYTE
	barrier native.Call
}

func (l *Library) comm(handle Handle) (*Comm, error) {
	var rank, size int32
	err := errors.Join(
		l.call("MPI_Comm_rank", uintptr(handle), uintptr(unsafe.Pointer(&rank))),
		l.call("MPI_Comm_size", uintptr(handle), uintptr(unsafe.Pointer(&size))))
	c := &Comm{Rank: int(rank), Size: int(size), library: l, handle: handle, bytes: uintptr(l.handle(byteType))}
	c.barrier = c.prepare("MPI_Barrier")
	return c, err
}

// Split returns the communicator of the processes that pass the same color, in their order here.
func (c *Comm) Split(color int) (*Comm, error) {
	var part Handle // MPICH fills only the low half
	err := c.library.call("MPI_Comm_split", uintptr(c.handle), uintptr(color), uintptr(c.Rank), uintptr(unsafe.Pointer(&part)))
	if err != nil {
		return nil, err
	}
	return c.library.comm(part)
}

// Free releases a communicator made by Split.
func (c *Comm) Free() error {
	handle := c.handle
	return c.library.call("MPI_Comm_free", uintptr(unsafe.Pointer(&handle)))
}

// Barrier waits for every process. It allocates nothing.
func (c *Comm) Barrier() error { return c.barrier.Run() }

// Allgather returns every process's record, all of one length, in rank order.
func (c *Comm) Allgather(record []byte) ([]byte, error) {
	all := make([]byte, len(record)*c.Size)
	return all, c.library.call("MPI_Allgather",
		uintptr(unsafe.Pointer(unsafe.SliceData(record))), uintptr(len(record)), c.bytes,
		uintptr(unsafe.Pointer(unsafe.SliceData(all))), uintptr(len(record)), c.bytes, uintptr(c.handle))
}

// Broadcast returns rank 0's record, whatever its length.
func (c *Comm) Broadcast(record []byte) ([]byte, error) {
	length := binary.LittleEndian.AppendUint32(nil, uint32(len(record)))
	if err := c.bcast(length); err != nil {
		return nil, err
	}
	if c.Rank != 0 {
		record = make([]byte, binary.LittleEndian.Uint32(length))
	}
	return record, c.bcast(record)
}

func (c *Comm) bcast(buffer []byte) error {
	return c.library.call("MPI_Bcast", uintptr(unsafe.Pointer(unsafe.SliceData(buffer))), uintptr(len(buffer)), c.bytes, 0, uintptr(c.handle))
}

// Gatherv returns every process's record, whatever their lengths, on rank 0, and nil elsewhere.
func (c *Comm) Gatherv(record []byte) ([][]byte, error) {
	var lengths []int32
	if c.Rank == 0 {
		lengths = make([]int32, c.Size)
	}
	length := int32(len(record))
	err := c.library.call("MPI_Gather", uintptr(unsafe.Pointer(&length)), 4, c.bytes,
		uintptr(unsafe.Pointer(unsafe.SliceData(lengths))), 4, c.bytes, 0, uintptr(c.handle))
	if err != nil {
		return nil, err
	}
	offsets, total := make([]int32, len(lengths)), 0
	for rank, length := range lengths {
		offsets[rank] = int32(total)
		total += int(length)
	}
	if total > math.MaxInt32 {
		return nil, errors.New("the ranks' records exceed the 2 GiB that MPI can gather; lower -n")
	}
	all := make([]byte, total)
	err = c.library.call("MPI_Gatherv", uintptr(unsafe.Pointer(unsafe.SliceData(record))), uintptr(length), c.bytes,
		uintptr(unsafe.Pointer(unsafe.SliceData(all))), uintptr(unsafe.Pointer(unsafe.SliceData(lengths))),
		uintptr(unsafe.Pointer(unsafe.SliceData(offsets))), c.bytes, 0, uintptr(c.handle))
	var records [][]byte
	for rank, length := range lengths {
		records = append(records, all[offsets[rank]:][:length])
	}
	return records, err
}

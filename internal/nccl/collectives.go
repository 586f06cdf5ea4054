package nccl

import (
	"unsafe"

	"ncclbench/internal/dtype"
	"ncclbench/internal/native"
)

// Op is a ncclRedOp_t. It is either a dtype.Op that comes before dtype.MulSum,
// or a value that Comm.MulSum has returned.
type Op int32

// Args are the arguments that the collectives share. Count is in elements.
type Args struct {
	Send, Recv native.Address
	Count      int64
	Type       dtype.Type
	Op         Op
	Root       int
	Stream     uintptr
}

// MulSum returns an operation that multiplies this rank's input by scalar, then
// sums. It lasts as long as the communicator.
func (c *Comm) MulSum(t dtype.Type, scalar float64) (Op, error) {
	var op Op
	bits := t.Encode(scalar)
	err := c.call("ncclRedOpCreatePreMulSum",
		uintptr(unsafe.Pointer(&op)), uintptr(unsafe.Pointer(&bits)),
		uintptr(t), scalarHostImmediate, c.handle)
	return op, err
}

// HasAlltoAll reports whether the library has AlltoAll, Gather and Scatter.
func (l *Library) HasAlltoAll() bool { return l.native.Func("ncclAlltoAll").Exists() }

func (c *Comm) prepare(name string, args ...any) native.Call {
	return native.Prepare(c.library.native.Func(name), c.status, args...)
}

func (c *Comm) collective(name string, a Args, extra ...any) native.Call {
	args := append([]any{a.Send, a.Recv, a.Count, a.Type}, extra...)
	return c.prepare(name, append(args, c.handle, a.Stream)...)
}

// AllReduce prepares ncclAllReduce.
func (c *Comm) AllReduce(a Args) native.Call { return c.collective("ncclAllReduce", a, a.Op) }

// Reduce prepares ncclReduce.
func (c *Comm) Reduce(a Args) native.Call { return c.collective("ncclReduce", a, a.Op, a.Root) }

// ReduceScatter prepares ncclReduceScatter.
func (c *Comm) ReduceScatter(a Args) native.Call {
	return c.collective("ncclReduceScatter", a, a.Op)
}

// AllGather prepares ncclAllGather.
func (c *Comm) AllGather(a Args) native.Call { return c.collective("ncclAllGather", a) }

// Broadcast prepares ncclBroadcast.
func (c *Comm) Broadcast(a Args) native.Call { return c.collective("ncclBroadcast", a, a.Root) }

// AlltoAll prepares ncclAlltoAll.
func (c *Comm) AlltoAll(a Args) native.Call { return c.collective("ncclAlltoAll", a) }

// Gather prepares ncclGather.
func (c *Comm) Gather(a Args) native.Call { return c.collective("ncclGather", a, a.Root) }

// Scatter prepares ncclScatter.
func (c *Comm) Scatter(a Args) native.Call { return c.collective("ncclScatter", a, a.Root) }

// Send prepares ncclSend.
func (c *Comm) Send(
	buffer native.Address, count int64, t dtype.Type, peer int, stream uintptr,
) native.Call {
	return c.prepare("ncclSend", buffer, count, t, peer, c.handle, stream)
}

// Recv prepares ncclRecv.
func (c *Comm) Recv(
	buffer native.Address, count int64, t dtype.Type, peer int, stream uintptr,
) native.Call {
	return c.prepare("ncclRecv", buffer, count, t, peer, c.handle, stream)
}

// GroupStart prepares ncclGroupStart. Groups belong to the calling thread, and nest.
func (c *Comm) GroupStart() native.Call { return c.prepare("ncclGroupStart") }

// GroupEnd prepares ncclGroupEnd.
func (c *Comm) GroupEnd() native.Call { return c.prepare("ncclGroupEnd") }

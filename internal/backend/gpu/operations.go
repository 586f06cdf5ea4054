package gpu

import (
	"ncclbench/internal/backend"
	"ncclbench/internal/collective"
	"ncclbench/internal/dtype"
	"ncclbench/internal/native"
	"ncclbench/internal/nccl"
	"ncclbench/internal/result"
)

// standardCalls are the collectives that every NCCL has. Only recent versions have newerCalls.
var (
	standardCalls = map[*collective.Collective]func(*nccl.Comm, nccl.Args) native.Call{
		collective.AllReduce:     (*nccl.Comm).AllReduce,
		collective.AllGather:     (*nccl.Comm).AllGather,
		collective.ReduceScatter: (*nccl.Comm).ReduceScatter,
		collective.Broadcast:     (*nccl.Comm).Broadcast,
		collective.Reduce:        (*nccl.Comm).Reduce,
	}
	newerCalls = map[*collective.Collective]func(*nccl.Comm, nccl.Args) native.Call{
		collective.AllToAll: (*nccl.Comm).AlltoAll,
		collective.Gather:   (*nccl.Comm).Gather,
		collective.Scatter:  (*nccl.Comm).Scatter,
	}
)

var pointToPoint = &result.Choice{Algorithm: "Send/Recv"}

func (c *comm) Prepare(call backend.Call) (backend.Op, error) {
	op := backend.Op{Choice: pointToPoint}
	op.Input, op.Output = call.Addresses()
	reduction, err := c.reduction(call)
	args := nccl.Args{
		Send:   op.Input,
		Recv:   op.Output,
		Count:  call.Shape.Count,
		Type:   call.Type,
		Op:     reduction,
		Root:   call.Shape.Root,
		Stream: c.device.stream.Handle,
	}
	var program native.Program
	switch kind := call.Shape.Collective; {
	case call.IsOneWay():
		program = c.sendsAndRecvs(call, args)
	case standardCalls[kind] != nil:
		program = native.Program{standardCalls[kind](c.nccl, args)}
		op.Choice = nil
	case newerCalls[kind] != nil && c.device.driver.nccl.HasAlltoAll():
		program = native.Program{newerCalls[kind](c.nccl, args)}
		// Without symmetric windows, NCCL always runs these collectives as Send and Recv.
		if c.symmetric {
			op.Choice = nil
		}
	case kind == collective.Copy:
		program = native.Program{c.device.stream.CopyCall(op.Output, op.Input, call.Shape.Bytes)}
	case kind == collective.Hypercube:
		op.HasSteps = call.Shape.Ranks > 2
		program = c.hypercube(call)
	default:
		program = c.sendsAndRecvs(call, args)
	}
	op.Launch = program.Loop().Run
	return op, err
}

// hypercube runs each of its exchanges as one group of a Send and a Recv.
func (c *comm) hypercube(call backend.Call) native.Program {
	stream := c.device.stream
	exchange := func(peer int, give, get native.Address, count int64) native.Program {
		return native.Program{
			c.begin,
			c.nccl.Send(give, count, call.Type, peer, stream.Handle),
			c.nccl.Recv(get, count, call.Type, peer, stream.Handle),
			c.end,
		}
	}
	return backend.Hypercube(call, stream.CopyCall, exchange)
}

// reduction returns NCCL's operation for a call. A MulSum operation is made once for each type.
func (c *comm) reduction(call backend.Call) (op nccl.Op, err error) {
	if !call.Shape.Reduces || call.Op != dtype.MulSum {
		return nccl.Op(call.Op), nil
	}
	op, made := c.mulSums[call.Type]
	if !made {
		op, err = c.nccl.MulSum(call.Type, dtype.MulSumScalar(call.Rank))
		c.mulSums[call.Type] = op
	}
	return op, err
}

// sendsAndRecvs moves each block that is not empty straight to its receivers, in one group.
func (c *comm) sendsAndRecvs(call backend.Call, args nccl.Args) native.Program {
	program := native.Program{c.begin}
	for _, block := range call.Layout.Inputs {
		first, last := block.To, block.To
		if block.To == collective.Everyone {
			first, last = 0, call.Shape.Ranks-1
		}
		buffer := args.Send.Add(block.Offset * call.Type.Size())
		for to := first; to <= last && block.Count > 0; to++ {
			send := c.nccl.Send(buffer, block.Count, call.Type, call.Peer(to), args.Stream)
			program = append(program, send)
		}
	}
	for _, block := range call.Layout.Outputs {
		if block.Count > 0 {
			buffer := args.Recv.Add(block.Offset * call.Type.Size())
			recv := c.nccl.Recv(buffer, block.Count, call.Type, call.Peer(block.From), args.Stream)
			program = append(program, recv)
		}
	}
	return append(program, c.end)
}

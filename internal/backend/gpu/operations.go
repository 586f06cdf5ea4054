package gpu

import (
	"ncclbench/internal/backend"
	"ncclbench/internal/collective"
	"ncclbench/internal/dtype"
	"ncclbench/internal/native"
	"ncclbench/internal/nccl"
	"ncclbench/internal/result"
)

// ownCalls are the collectives that every NCCL has, and newerCalls those that recent ones add.
var (
	ownCalls = map[*collective.Collective]func(*nccl.Comm, nccl.Args) native.Call{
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
		Send: op.Input, Recv: op.Output, Count: call.Shape.Count, Type: call.Type, Op: reduction,
		Root: call.Shape.Root, Stream: c.device.stream.Handle,
	}
	var program native.Program
	switch kind := call.Shape.Collective; {
	case ownCalls[kind] != nil:
		program, op.Choice = native.Program{ownCalls[kind](c.nccl, args)}, nil
	case newerCalls[kind] != nil && c.device.driver.nccl.HasPersonalised():
		program = native.Program{newerCalls[kind](c.nccl, args)}
		if c.symmetric { // only with windows can NCCL run these as anything but Send and Recv
			op.Choice = nil
		}
	case kind == collective.Copy:
		program = native.Program{c.device.stream.CopyCall(op.Output, op.Input, call.Shape.Bytes)}
	case kind == collective.Hypercube:
		op.HasSteps = call.Shape.Ranks > 2
		program = backend.Hypercube(call, c.device.stream.CopyCall, func(peer int, give, get native.Address, count int64) native.Program {
			return native.Program{
				c.begin, c.nccl.Send(give, count, call.Type, peer, args.Stream), c.nccl.Recv(get, count, call.Type, peer, args.Stream), c.end,
			}
		})
	default:
		program = c.sendsAndRecvs(call, args)
	}
	op.Launch = program.Loop().Run
	return op, err
}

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
		for to := first; to <= last && block.Count > 0; to++ {
			program = append(program, c.nccl.Send(args.Send.Add(block.Offset*call.Type.Size()), block.Count, call.Type, call.Peer(to), args.Stream))
		}
	}
	for _, block := range call.Layout.Outputs {
		if block.Count > 0 {
			program = append(program, c.nccl.Recv(args.Recv.Add(block.Offset*call.Type.Size()), block.Count, call.Type, call.Peer(block.From), args.Stream))
		}
	}
	return append(program, c.end)
}

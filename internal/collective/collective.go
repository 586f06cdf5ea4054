// Package collective describes each collective once, as pure data: how a size
// becomes counts, which blocks each rank gives and gets, and how bytes become
// bandwidth. Buffers, checks, Send and Recv schedules, MPI's count arrays and
// the help text all follow from the description.
package collective

import (
	"fmt"
	"strings"

	"ncclbench/internal/dtype"
)

// Everyone stands for all ranks: as a block's source it means a reduction, and
// as its destination that every rank gets the same block.
const Everyone = -1

// Collective is the description of one operation.
type Collective struct {
	Name    string
	Program string // nccl-tests' program for it, if it has one
	Summary string

	Reduces    bool
	Rooted     bool
	Uneven     bool // its amounts come from a Traffic
	PowerOfTwo bool // it needs a power of two of ranks
	// NoInPlace is set where overlapping buffers give an undefined result.
	NoInPlace bool

	// sizing turns the requested size into the shape's counts.
	sizing func(s *Shape, size int64)
	// gives and gets say whom a rank's input blocks are for, and whose its output blocks are.
	gives, gets side
	// algFactor scales size over time into algbw; nil means 1. busFactor scales algbw into busbw.
	algFactor, busFactor func(s *Shape) float64
}

// The collectives. Sizes and factors are those of nccl-tests wherever it has the collective.
var (
	AllReduce = &Collective{
		Name: "allreduce", Program: "all_reduce_perf", Summary: "Every rank gets the reduction of all inputs",
		Reduces: true, sizing: whole, gives: shared, gets: reducedForAll,
		busFactor: func(s *Shape) float64 { return 2 * othersShare(s) },
	}
	AllGather = &Collective{
		Name: "allgather", Program: "all_gather_perf", Summary: "Every rank gets every rank's block",
		sizing: perRank, gives: shared, gets: sharedByEach, busFactor: othersShare,
	}
	ReduceScatter = &Collective{
		Name: "reducescatter", Program: "reduce_scatter_perf", Summary: "Each rank gets its block of the reduction",
		Reduces: true, sizing: perRank, gives: toEach, gets: reducedForMe, busFactor: othersShare,
	}
	Broadcast = &Collective{
		Name: "broadcast", Program: "broadcast_perf", Summary: "Every rank gets the root's buffer",
		Rooted: true, sizing: whole, gives: atRoot(shared), gets: sharedByRoot, busFactor: one,
	}
	Reduce = &Collective{
		Name: "reduce", Program: "reduce_perf", Summary: "The root gets the reduction of all inputs",
		Reduces: true, Rooted: true, sizing: whole, gives: toRoot, gets: atRoot(reducedForMe), busFactor: one,
	}
	SendRecv = &Collective{
		Name: "sendrecv", Program: "sendrecv_perf", Summary: "Each rank sends to the next, in a ring",
		NoInPlace: true, sizing: whole, gives: toNext, gets: fromPrevious, busFactor: one,
	}
	AllToAll = &Collective{
		Name: "alltoall", Program: "alltoall_perf", Summary: "Each rank sends a different block to every rank",
		NoInPlace: true, sizing: perRank, gives: toEach, gets: fromEach, busFactor: othersShare,
	}
	AllToAllV = &Collective{
		Name: "alltoallv", Program: "alltoallv_perf", Summary: "Each rank sends an uneven block to every rank",
		Uneven: true, NoInPlace: true, sizing: perPair, gives: toEach, gets: fromEach, busFactor: betweenRanks,
	}
	Gather = &Collective{
		Name: "gather", Program: "gather_perf", Summary: "The root gets every rank's block",
		Rooted: true, sizing: perRank, gives: toRoot, gets: atRoot(fromEach), busFactor: othersShare,
	}
	Scatter = &Collective{
		Name: "scatter", Program: "scatter_perf", Summary: "Each rank gets its block of the root's buffer",
		Rooted: true, sizing: perRank, gives: atRoot(toEach), gets: fromRoot, busFactor: othersShare,
	}
	Hypercube = &Collective{
		Name: "hypercube", Program: "hypercube_perf", Summary: "An allgather by pairwise exchanges that double in size",
		PowerOfTwo: true, sizing: perRank, gives: shared, gets: sharedByEach, algFactor: othersShare, busFactor: one,
	}
	GatherV = &Collective{
		Name: "gatherv", Summary: "The root gets an uneven block from every rank",
		Uneven: true, Rooted: true, sizing: bySender, gives: toRoot, gets: atRoot(fromEach), busFactor: beyondRoot,
	}
	ScatterV = &Collective{
		Name: "scatterv", Summary: "Each rank gets its uneven block of the root's buffer",
		Uneven: true, Rooted: true, sizing: byReceiver, gives: atRoot(toEach), gets: fromRoot, busFactor: beyondRoot,
	}
	AllGatherV = &Collective{
		Name: "allgatherv", Summary: "Every rank gets every rank's uneven block",
		Uneven: true, sizing: bySender, gives: shared, gets: sharedByEach, busFactor: beyondSmallest,
	}

	// Copy moves a buffer within one rank's own memory. Health checks use it to
	// judge a device apart from its links; it is not among All.
	Copy = &Collective{
		Name: "copy", NoInPlace: true, sizing: whole, gives: toNext, gets: fromPrevious,
		busFactor: func(*Shape) float64 { return 0 },
	}
)

// All lists the collectives that users can name.
var All = []*Collective{
	AllReduce, AllGather, ReduceScatter, Broadcast, Reduce, SendRecv, AllToAll, AllToAllV,
	Gather, Scatter, Hypercube, GatherV, ScatterV, AllGatherV,
}

// Parse finds a collective by name, in any letter case, with or without underscores.
func Parse(name string) (*Collective, error) {
	var known []string
	for _, c := range All {
		if folded := dtype.Fold(name); folded == c.Name || c == Broadcast && folded == "bcast" {
			return c, nil
		}
		known = append(known, c.Name)
	}
	return nil, fmt.Errorf("unknown collective %q; choose from %s", name, strings.Join(known, ", "))
}

// ByProgram finds the collective behind one of nccl-tests' program names, with
// any suffix such as _mpi. It returns nil for other names.
func ByProgram(name string) *Collective {
	for _, c := range All {
		if c.Program != "" && strings.HasPrefix(name, c.Program) {
			return c
		}
	}
	return nil
}

func (c *Collective) String() string { return c.Name }

// MarshalText lets a plan that names the collective be compared between ranks.
func (c *Collective) MarshalText() ([]byte, error) { return []byte(c.Name), nil }

func one(*Shape) float64 { return 1 }

// othersShare is the part of an evenly divided buffer that belongs to other ranks.
func othersShare(s *Shape) float64 { return float64(s.Ranks-1) / float64(s.Ranks) }

// betweenRanks is the bus factor of alltoallv. nccl-tests uses othersShare for any traffic.
// That is too much for a matrix in which ranks send mostly to themselves, which crosses no link.
func betweenRanks(s *Shape) float64 {
	if s.traffic.Matrix == nil || s.Bytes == 0 {
		return othersShare(s)
	}
	return min(othersShare(s), float64(s.bytesBetweenRanks)/float64(s.Bytes))
}

// beyondRoot is the part of an uneven buffer that crosses the root's link.
func beyondRoot(s *Shape) float64 { return 1 - float64(s.count(s.Root, s.Root))/float64(s.Count) }

// beyondSmallest is the part of an uneven buffer that reaches the rank that holds least.
func beyondSmallest(s *Shape) float64 {
	smallest := s.Count
	for rank := range s.Ranks {
		smallest = min(smallest, s.count(rank, Everyone))
	}
	return 1 - float64(smallest)/float64(s.Count)
}

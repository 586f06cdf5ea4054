package collective

import (
	"math"
	"slices"
)

// blockAlignment is the multiple of bytes to which nccl-tests rounds a rank's block down.
const blockAlignment = 16

// Shape is a collective at one size, on a known number of ranks.
type Shape struct {
	*Collective
	Ranks       int
	Root        int
	ElementSize int64
	// Count is the count column of nccl-tests: the elements in one block. For
	// gatherv, scatterv and allgatherv it is the elements in all blocks.
	Count int64
	// Bytes is the size column: the largest input or output of any rank.
	Bytes int64

	traffic *Traffic
	// bytesBetweenRanks is Bytes of a matrix without its diagonal.
	bytesBetweenRanks int64
	// count returns the elements in the block that one rank gives to another.
	count func(from, to int) int64
}

// Shape fits the collective to a requested size in bytes, rounding down.
// Only uneven collectives read traffic, which must fit the number of ranks.
func (c *Collective) Shape(size, elementSize int64, ranks, root int, traffic *Traffic) *Shape {
	s := &Shape{Collective: c, Ranks: ranks, Root: root, ElementSize: elementSize, traffic: traffic}
	s.count = func(_, _ int) int64 { return s.Count }
	c.sizing(s, size)
	return s
}

// Bandwidth returns algbw and busbw, in 10^9 bytes a second, for one operation's time.
func (s *Shape) Bandwidth(micros float64) (alg, bus float64) {
	if s.Bytes == 0 {
		return 0, 0
	}
	alg = float64(s.Bytes) / micros / 1e3
	if s.algFactor != nil {
		alg *= s.algFactor(s)
	}
	return alg, alg * s.busFactor(s)
}

func whole(s *Shape, size int64) {
	s.Count = size / s.ElementSize
	s.Bytes = s.Count * s.ElementSize
}

func perRank(s *Shape, size int64) {
	block := alignDown(size / int64(s.Ranks))
	s.Count, s.Bytes = block/s.ElementSize, block*int64(s.Ranks)
}

func bySender(s *Shape, size int64) {
	whole(s, size)
	share := s.traffic.shares(s.Count, s.Ranks)
	s.count = func(from, _ int) int64 { return share(from) }
}

func byReceiver(s *Shape, size int64) {
	whole(s, size)
	share := s.traffic.shares(s.Count, s.Ranks)
	s.count = func(_, to int) int64 { return share(to) }
}

// perPair sizes alltoallv so that no rank sends or receives more than the size.
func perPair(s *Shape, size int64) {
	perRank(s, size)
	switch traffic := s.traffic; {
	case traffic.Matrix != nil:
		s.count = func(from, to int) int64 { return traffic.Matrix[from][to] / s.ElementSize }
		s.Count = 0
		s.Bytes, s.bytesBetweenRanks = traffic.Matrix.busiest(s.Ranks)
	case traffic.byDistance():
		total := s.Bytes
		s.count = func(from, to int) int64 {
			return distanceBytes(total, (to-from+s.Ranks)%s.Ranks, s.Ranks, traffic.Spread) / s.ElementSize
		}
		s.Bytes = 0
		for to := range s.Ranks {
			s.Bytes += s.count(0, to) * s.ElementSize
		}
	default:
		// Every rank sends a full block to the heaviest rank, and to the others in proportion.
		weights := traffic.weights(s.Ranks).each
		heaviest := slices.Max(weights)
		s.count = func(_, to int) int64 { return int64(math.Round(float64(s.Count) * (weights[to] / heaviest))) }
	}
}

// distanceBytes blends an even split with one in proportion to the distance between two ranks.
func distanceBytes(total int64, distance, ranks int, spread float64) int64 {
	if ranks == 1 {
		return total
	}
	even := float64(total) / float64(ranks)
	weighted := float64(distance) * float64(total) / float64(ranks*(ranks-1)/2)
	// The conversions forbid a fused multiply-add, which would round differently on arm64.
	return alignDown(int64(float64((1-spread)*even) + float64(spread*weighted)))
}

func alignDown(bytes int64) int64 { return bytes / blockAlignment * blockAlignment }

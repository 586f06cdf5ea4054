// Package pattern makes each rank's input and the output it must get.
//
// All data is a short tile, repeated. Its period is a prime number of elements,
// so a chunk that NCCL misplaces does not land on a copy of itself, and a device
// needs only to repeat and to compare bytes, with no third buffer and no
// knowledge of types. Reductions use values whose result is exact in any order,
// so the comparison has no tolerance.
package pattern

import (
	"slices"
	"sync"

	"ncclbench/internal/collective"
	"ncclbench/internal/dtype"
)

// Period is the number of elements, or for moved data of bytes, in a tile.
const Period = 4099

// Segment is a run of bytes in a buffer: the tile, from byte Phase on and
// repeated, with every byte XORed with Key.
type Segment struct {
	Offset, Length int64
	Phase          int32
	Key            byte
}

// Region describes the contents of a buffer.
type Region struct {
	// Tile is shared and must not be changed. Its length is Period times 1, 2, 4 or 8.
	Tile     []byte
	Type     dtype.Type
	Segments []Segment
}

// Inverse returns a region that differs from r in every bit. Filling an output
// with it first makes any byte that is never written wrong.
func (r Region) Inverse() Region {
	r.Segments = slices.Clone(r.Segments)
	for i := range r.Segments {
		r.Segments[i].Key ^= 0xff
	}
	return r
}

// Add appends the segments of a region with the same tile, moved on by offset bytes.
func (r *Region) Add(other Region, offset int64) {
	r.Tile, r.Type = other.Tile, other.Type
	for _, segment := range other.Segments {
		segment.Offset += offset
		r.Segments = append(r.Segments, segment)
	}
}

// Guards are the Length bytes before Start and the Length bytes from End on. They must never be written.
type Guards struct {
	Start, End, Length int64
	// Seed and Key choose their contents.
	Seed int
	Key  byte
}

// AddGuarded is Add, with guards on both sides.
func (r *Region) AddGuarded(other Region, offset int64, guards Guards) {
	guard := Segment{
		Offset: guards.Start - guards.Length,
		Length: guards.Length,
		// Like every segment, a guard starts on an element of the tile.
		Phase: int32(guards.Seed * senderStride % Period * (len(other.Tile) / Period)),
		Key:   guards.Key,
	}
	r.Segments = append(r.Segments, guard)
	r.Add(other, offset)
	guard.Offset = guards.End
	r.Segments = append(r.Segments, guard)
}

// Source makes one rank's regions. It keeps the tiles of the last reduction, which a sweep reuses.
type Source struct {
	reduction       reduction
	rank            int
	input, expected []byte
}

// Regions returns what a rank puts in, and what it must get out. Each seed gives other data.
func (s *Source) Regions(shape *collective.Shape, layout collective.Layout, t dtype.Type, op dtype.Op, rank, seed int) (input, expected Region) {
	if !shape.Reduces {
		return moved(layout.Inputs, t, seed), moved(layout.Outputs, t, seed)
	}
	if r := (reduction{t, op, shape.Ranks}); s.input == nil || s.reduction != r || s.rank != rank {
		s.reduction, s.rank = r, rank
		s.input, s.expected = r.tiles(rank)
	}
	return reduced(s.input, layout.Inputs, t, seed), reduced(s.expected, layout.Outputs, t, seed)
}

// Strides between the streams of neighbouring senders, receivers and seeds. They
// are odd and no multiple of Period, so over a million senders all differ.
const (
	senderStride   = 1_000_003
	receiverStride = 7_368_787
	seedStride     = 15_485_863
)

var noise = sync.OnceValue(func() []byte {
	tile := make([]byte, Period)
	for i := range tile {
		tile[i] = byte(mix(uint64(i)))
	}
	return tile
})

// moved gives each pair of sender and receiver its own stream of bytes.
func moved(blocks []collective.Block, t dtype.Type, seed int) Region {
	return region(noise(), blocks, t, func(block collective.Block) (int, byte) {
		stream := (block.From+1)*senderStride + (block.To+1)*receiverStride + seed*seedStride
		return stream % Period, byte(stream)
	})
}

// reduced starts each receiver's block at its own element of the tile, the same on every rank.
func reduced(tile []byte, blocks []collective.Block, t dtype.Type, seed int) Region {
	return region(tile, blocks, t, func(block collective.Block) (int, byte) {
		return ((block.To+1)*receiverStride + seed*seedStride) % Period * int(t.Size()), 0
	})
}

func region(tile []byte, blocks []collective.Block, t dtype.Type, stream func(collective.Block) (phase int, key byte)) Region {
	r := Region{Tile: tile, Type: t, Segments: make([]Segment, 0, len(blocks))}
	for _, block := range blocks {
		if block.Count > 0 {
			phase, key := stream(block)
			r.Segments = append(r.Segments, Segment{block.Offset * t.Size(), block.Count * t.Size(), int32(phase), key})
		}
	}
	return r
}

// mix scrambles a counter into 64 well-spread bits, with the constants of SplitMix64.
func mix(x uint64) uint64 {
	x = (x + 1) * 0x9e3779b97f4a7c15
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

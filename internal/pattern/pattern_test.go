package pattern_test

import (
	"bytes"
	"flag"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"

	"pgregory.net/rapid"

	"ncclbench/internal/collective"
	"ncclbench/internal/dtype"
	"ncclbench/internal/pattern"
	"ncclbench/internal/pattern/patterntest"
)

func TestMain(m *testing.M) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "4", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	m.Run()
}

func sequence(n int) []int {
	numbers := make([]int, n)
	for i := range numbers {
		numbers[i] = i
	}
	return numbers
}

// naiveOutput says what a rank gets from all inputs, by each collective's definition. It
// uses the description only to learn how long each block of an uneven input is.
func naiveOutput(shape *collective.Shape, kind dtype.Type, op dtype.Op, inputs [][]byte, order []int, rank int) []byte {
	block := func(from, to int) []byte {
		var start int64
		blocks := shape.Layout(from).Inputs
		for _, before := range blocks[:to] {
			start += before.Count
		}
		return inputs[from][start*kind.Size():][:blocks[to].Count*kind.Size()]
	}
	eachSends := func(to int) (blocks [][]byte) {
		for from := range inputs {
			blocks = append(blocks, block(from, to))
		}
		return blocks
	}
	switch name := shape.Name; {
	case rank != shape.Root && (name == "reduce" || name == "gather" || name == "gatherv"):
		return nil
	case name == "allreduce" || name == "reduce":
		return patterntest.Reduce(kind, op, inputs, order)
	case name == "reducescatter":
		return patterntest.Reduce(kind, op, eachSends(rank), order)
	case name == "broadcast":
		return inputs[shape.Root]
	case name == "sendrecv":
		return inputs[(rank+shape.Ranks-1)%shape.Ranks]
	case name == "scatter" || name == "scatterv":
		return block(shape.Root, rank)
	case name == "alltoall" || name == "alltoallv":
		return bytes.Join(eachSends(rank), nil)
	}
	return bytes.Join(inputs, nil)
}

func holdAgainstNaive(t *rapid.T, c *collective.Collective, kind dtype.Type, op dtype.Op, ranks int, size int64) {
	traffic := &collective.Traffic{Spread: 1, Skew: rapid.SampledFrom([]collective.Skew{"", collective.Hot, collective.Zipf}).Draw(t, "skew")}
	shape := c.Shape(size, kind.Size(), ranks, rapid.IntRange(0, ranks-1).Draw(t, "root"), traffic)
	seed, order := rapid.IntRange(0, 1e6).Draw(t, "seed"), rapid.Permutation(sequence(ranks)).Draw(t, "order")
	watched := map[int][]byte{shape.Root: nil, rapid.IntRange(0, ranks-1).Draw(t, "rank"): nil}
	inputs := make([][]byte, ranks)
	for rank := range inputs {
		input, expected := new(pattern.Source).Regions(shape, shape.Layout(rank), kind, op, rank, seed)
		if inputs[rank] = patterntest.Materialize(input); max(input.Bytes(), expected.Bytes()) > min(shape.Bytes, size) {
			t.Fatalf("rank %d needs more than the %d bytes of a buffer", rank, shape.Bytes)
		}
		if _, ok := watched[rank]; ok {
			watched[rank] = patterntest.Materialize(expected)
		}
	}
	for rank, expected := range watched {
		if !bytes.Equal(expected, naiveOutput(shape, kind, op, inputs, order, rank)) {
			t.Fatalf("%s %s %s on %d ranks: rank %d expects something else than it gets", c, kind, op, ranks, rank)
		}
	}
}

func TestExpectedDataIsWhatANaiveCollectiveGives(t *testing.T) {
	for _, c := range collective.All {
		for _, kind := range dtype.Types {
			for _, op := range dtype.Ops {
				if c.Reduces || op == dtype.Sum {
					rapid.Check(t, func(t *rapid.T) {
						holdAgainstNaive(t, c, kind, op, rapid.IntRange(1, 12).Draw(t, "ranks"), rapid.Int64Range(200, 12*pattern.Period).Draw(t, "size"))
					})
				}
			}
		}
	}
}

func TestEveryCollectiveOnThousandsOfRanks(t *testing.T) {
	const ranks = 4096
	for _, c := range collective.All {
		size := int64(16 * ranks)
		if c == collective.AllReduce || c == collective.Reduce {
			size = 1024
		}
		// One example each, since all the ranks' blocks together number in the millions.
		var once sync.Once
		rapid.Check(t, func(t *rapid.T) { once.Do(func() { holdAgainstNaive(t, c, dtype.Bfloat16, dtype.Sum, ranks, size) }) })
	}
}

func TestEverySendersBlockDiffers(t *testing.T) {
	shape := collective.AllToAll.Shape(16*4096, 1, 4096, 0, nil)
	_, expected := new(pattern.Source).Regions(shape, shape.Layout(77), dtype.Int8, dtype.Sum, 77, 1)
	output, seen := patterntest.Materialize(expected), map[string]bool{}
	for from := range 4096 {
		input, _ := new(pattern.Source).Regions(shape, shape.Layout(from), dtype.Int8, dtype.Sum, from, 1)
		input.Segments = input.Segments[77:78]
		block := string(patterntest.Materialize(input)[77*16:])
		if block != string(output[from*16:][:16]) || seen[block] {
			t.Fatalf("rank %d's block is not the one expected, or is another rank's too", from)
		}
		seen[block] = true
	}
}

func TestEachFaultIsCaught(t *testing.T) {
	for _, kind := range dtype.Types {
		for _, op := range dtype.Ops {
			for _, ranks := range []int{2, 7, 16} {
				expected, right, faulty := patterntest.Faults(kind, op, ranks, ranks-1, 1024)
				if found := expected.Compare(right); found.Wrong != 0 {
					t.Errorf("%s %s on %d ranks: a right result has %+v", kind, op, ranks, found)
				}
				for fault, output := range faulty {
					found := expected.Compare(output)
					if found.Wrong == 0 || expected.Element(found.First) != kind.Load(right[found.First:]) || bytes.Equal(right[found.First:][:kind.Size()], output[found.First:][:kind.Size()]) {
						t.Errorf("%s %s on %d ranks with %s: found %+v", kind, op, ranks, fault, found)
					}
				}
			}
		}
	}
}

func ExampleRegion_Compare() {
	shape := collective.Broadcast.Shape(64, 4, 2, 0, nil)
	_, expected := new(pattern.Source).Regions(shape, shape.Layout(1), dtype.Float, dtype.Sum, 1, 0)
	output := patterntest.Materialize(expected)
	output[9]++
	fmt.Printf("%+v", expected.Compare(output))
	// Output: {Wrong:1 First:8}
}

func TestReductionsAreExactOnThousandsOfRanks(t *testing.T) {
	for _, kind := range dtype.Types {
		for _, op := range dtype.Ops {
			rapid.Check(t, func(t *rapid.T) {
				elements := rapid.SliceOfN(rapid.IntRange(0, pattern.Period-1), 4, 4).Draw(t, "elements")
				for _, ranks := range []int{rapid.IntRange(13, 300).Draw(t, "some"), rapid.IntRange(1000, 4095).Draw(t, "many"), 4096} {
					order := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "order"), 0)).Perm(ranks)
					if inputs, expected := pattern.Elements(kind, op, ranks, elements); !bytes.Equal(expected, patterntest.Reduce(kind, op, inputs, order)) {
						t.Fatalf("%s %s on %d ranks is not exact", kind, op, ranks)
					}
				}
			})
		}
	}
}

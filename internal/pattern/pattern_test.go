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
	for name, value := range map[string]string{
		"rapid.seed":       "1",
		"rapid.checks":     "4",
		"rapid.nofailfile": "true",
	} {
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

// naiveOutput computes a rank's output from all the inputs, by each collective's definition.
// It uses the collective's description only to learn the length of each block of an input.
func naiveOutput(
	shape *collective.Shape, kind dtype.Type, op dtype.Op, inputs [][]byte, order []int, rank int,
) []byte {
	block := func(from, to int) []byte {
		var start int64
		blocks := shape.Layout(from).Inputs
		for _, before := range blocks[:to] {
			start += before.Count
		}
		return inputs[from][start*kind.Size():][:blocks[to].Count*kind.Size()]
	}
	blocksSentTo := func(to int) (blocks [][]byte) {
		for from := range inputs {
			blocks = append(blocks, block(from, to))
		}
		return blocks
	}
	onlyRootReceives := shape.Name == "reduce" || shape.Name == "gather" || shape.Name == "gatherv"
	if onlyRootReceives && rank != shape.Root {
		return nil
	}
	switch shape.Name {
	case "allreduce", "reduce":
		return patterntest.Reduce(kind, op, inputs, order)
	case "reducescatter":
		return patterntest.Reduce(kind, op, blocksSentTo(rank), order)
	case "broadcast":
		return inputs[shape.Root]
	case "sendrecv":
		return inputs[(rank+shape.Ranks-1)%shape.Ranks]
	case "scatter", "scatterv":
		return block(shape.Root, rank)
	case "alltoall", "alltoallv":
		return bytes.Join(blocksSentTo(rank), nil)
	}
	return bytes.Join(inputs, nil)
}

// compareWithNaive checks the expected output of the root and of one random rank.
func compareWithNaive(
	t *rapid.T, c *collective.Collective, kind dtype.Type, op dtype.Op, ranks int, size int64,
) {
	skews := []collective.Skew{"", collective.Hot, collective.Zipf}
	skew := rapid.SampledFrom(skews).Draw(t, "skew")
	root := rapid.IntRange(0, ranks-1).Draw(t, "root")
	seed := rapid.IntRange(0, 1e6).Draw(t, "seed")
	order := rapid.Permutation(sequence(ranks)).Draw(t, "order")
	randomRank := rapid.IntRange(0, ranks-1).Draw(t, "rank")

	shape := c.Shape(size, kind.Size(), ranks, root, &collective.Traffic{Spread: 1, Skew: skew})
	inputs := make([][]byte, ranks)
	expectedOutputs := map[int][]byte{}
	for rank := range inputs {
		layout := shape.Layout(rank)
		input, expected := new(pattern.Source).Regions(shape, layout, kind, op, rank, seed)
		if max(input.Bytes(), expected.Bytes()) > min(shape.Bytes, size) {
			t.Fatalf("rank %d needs more than the %d bytes of a buffer", rank, shape.Bytes)
		}
		inputs[rank] = patterntest.Materialize(input)
		if rank == root || rank == randomRank {
			expectedOutputs[rank] = patterntest.Materialize(expected)
		}
	}
	for rank, expected := range expectedOutputs {
		if !bytes.Equal(expected, naiveOutput(shape, kind, op, inputs, order, rank)) {
			t.Fatalf("%s %s %s on %d ranks: rank %d's expected output differs from the naive one",
				c, kind, op, ranks, rank)
		}
	}
}

func TestExpectedDataIsWhatANaiveCollectiveGives(t *testing.T) {
	for _, c := range collective.All {
		for _, kind := range dtype.Types {
			for _, op := range dtype.Ops {
				if c.Reduces || op == dtype.Sum {
					rapid.Check(t, func(t *rapid.T) {
						ranks := rapid.IntRange(1, 12).Draw(t, "ranks")
						size := rapid.Int64Range(200, 12*pattern.Period).Draw(t, "size")
						compareWithNaive(t, c, kind, op, ranks, size)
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
		// Run only one example, because the ranks have millions of blocks between them.
		var once sync.Once
		rapid.Check(t, func(t *rapid.T) {
			once.Do(func() { compareWithNaive(t, c, dtype.Bfloat16, dtype.Sum, ranks, size) })
		})
	}
}

func TestEverySendersBlockDiffers(t *testing.T) {
	const (
		ranks      = 4096
		blockBytes = 16
		receiver   = 77
	)
	shape := collective.AllToAll.Shape(blockBytes*ranks, 1, ranks, 0, nil)
	regionsOf := func(rank int) (input, expected pattern.Region) {
		layout := shape.Layout(rank)
		return new(pattern.Source).Regions(shape, layout, dtype.Int8, dtype.Sum, rank, 1)
	}
	_, expected := regionsOf(receiver)
	output := patterntest.Materialize(expected)
	seen := map[string]bool{}
	for from := range ranks {
		input, _ := regionsOf(from)
		input.Segments = input.Segments[receiver : receiver+1]
		block := string(patterntest.Materialize(input)[receiver*blockBytes:])
		if block != string(output[from*blockBytes:][:blockBytes]) {
			t.Fatalf("rank %d's block is not the one that the receiver expects", from)
		}
		if seen[block] {
			t.Fatalf("rank %d's block is the same as another rank's", from)
		}
		seen[block] = true
	}
}

func TestEachFaultIsCaught(t *testing.T) {
	for _, kind := range dtype.Types {
		for _, op := range dtype.Ops {
			for _, ranks := range []int{2, 7, 16} {
				checkFaultsAreCaught(t, kind, op, ranks)
			}
		}
	}
}

func checkFaultsAreCaught(t *testing.T, kind dtype.Type, op dtype.Op, ranks int) {
	t.Helper()
	expected, right, faulty := patterntest.Faults(kind, op, ranks, ranks-1, 1024)
	if found := expected.Compare(right); found.Wrong != 0 {
		t.Errorf("%s %s on %d ranks: the right output gives %+v", kind, op, ranks, found)
	}
	for fault, output := range faulty {
		found := expected.Compare(output)
		rightElement := kind.Load(right[found.First:])
		firstIsWrong := kind.Load(output[found.First:]) != rightElement
		knowsRightElement := expected.Element(found.First) == rightElement
		if found.Wrong == 0 || !firstIsWrong || !knowsRightElement {
			t.Errorf("%s %s on %d ranks with %s: found %+v", kind, op, ranks, fault, found)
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
			rapid.Check(t, func(t *rapid.T) { checkExact(t, kind, op) })
		}
	}
}

// checkExact reduces a few elements in a random order, and compares them with the expected ones.
func checkExact(t *rapid.T, kind dtype.Type, op dtype.Op) {
	elements := rapid.SliceOfN(rapid.IntRange(0, pattern.Period-1), 4, 4).Draw(t, "elements")
	someRanks := rapid.IntRange(13, 300).Draw(t, "some")
	manyRanks := rapid.IntRange(1000, 4095).Draw(t, "many")
	for _, ranks := range []int{someRanks, manyRanks, 4096} {
		orderSeed := rapid.Uint64().Draw(t, "order")
		order := rand.New(rand.NewPCG(orderSeed, 0)).Perm(ranks)
		inputs, expected := pattern.Elements(kind, op, ranks, elements)
		if !bytes.Equal(expected, patterntest.Reduce(kind, op, inputs, order)) {
			t.Fatalf("%s %s on %d ranks is not exact", kind, op, ranks)
		}
	}
}

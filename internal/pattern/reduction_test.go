package pattern

import (
	"math/rand/v2"
	"testing"

	"ncclbench/internal/dtype"
)

// Elements returns some elements of a reduction's tile for every rank, and of its result.
// It lets the tests reach thousands of ranks without making each one's whole tile.
func Elements(t dtype.Type, op dtype.Op, ranks int, elements []int) (inputs [][]byte, expected []byte) {
	values := reduction{t, op, ranks}.rule()
	inputs = make([][]byte, ranks)
	for _, element := range elements {
		var result float64
		for rank := range inputs {
			var input float64
			input, result = values(element, rank)
			inputs[rank] = t.Append(inputs[rank], input)
		}
		expected = t.Append(expected, result)
	}
	return inputs, expected
}

// TestEveryRankCountsSomewhere: a rank whose input is always the identity could go missing unseen.
func TestEveryRankCountsSomewhere(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for _, kind := range dtype.Types {
		for op, identity := range map[dtype.Op]float64{dtype.Sum: 0, dtype.MulSum: 0, dtype.Prod: 1} {
			for _, ranks := range []int{4096, 16384} {
				values := reduction{kind, op, ranks}.rule()
				for _, rank := range []int{0, ranks - 1, random.IntN(ranks)} {
					counts := false
					for element := range Period {
						input, _ := values(element, rank)
						counts = counts || input != identity && input != -identity
					}
					if !counts {
						t.Errorf("%s %s: rank %d of %d never counts", kind, op, rank, ranks)
					}
				}
			}
		}
	}
}

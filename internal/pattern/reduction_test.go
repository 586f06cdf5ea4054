package pattern

import (
	"math/rand/v2"
	"testing"

	"ncclbench/internal/dtype"
)

// Elements returns some elements of every rank's input tile, and the same elements of the result.
// It lets the tests reach thousands of ranks without making each rank's whole tile.
func Elements(
	t dtype.Type, op dtype.Op, ranks int, elements []int,
) (inputs [][]byte, expected []byte) {
	values := reduction{t: t, op: op, ranks: ranks}.rule()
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

// affectsResult reports whether a rank has any input other than the identity, ignoring the sign.
func affectsResult(values rule, rank int, identity float64) bool {
	for element := range Period {
		input, _ := values(element, rank)
		if input != identity && input != -identity {
			return true
		}
	}
	return false
}

// If a rank's input were always the identity, a check would not notice that the rank is missing.
func TestEveryRankAffectsTheResult(t *testing.T) {
	identities := map[dtype.Op]float64{dtype.Sum: 0, dtype.MulSum: 0, dtype.Prod: 1}
	random := rand.New(rand.NewPCG(1, 1))
	for _, kind := range dtype.Types {
		for op, identity := range identities {
			for _, ranks := range []int{4096, 16384} {
				values := reduction{t: kind, op: op, ranks: ranks}.rule()
				for _, rank := range []int{0, ranks - 1, random.IntN(ranks)} {
					if !affectsResult(values, rank, identity) {
						t.Errorf("%s %s: rank %d of %d never affects the result",
							kind, op, rank, ranks)
					}
				}
			}
		}
	}
}

// Package patterntest is for tests alone: a naive reduction, and outputs with
// each kind of fault that a check must catch.
package patterntest

import (
	"bytes"
	"slices"

	"ncclbench/internal/collective"
	"ncclbench/internal/dtype"
	"ncclbench/internal/pattern"
)

// Materialize returns a region's bytes.
func Materialize(region pattern.Region) []byte {
	memory := make([]byte, region.Bytes())
	region.Fill(memory)
	return memory
}

// Reduce combines the inputs of the ranks in order, one at a time, rounding to
// the type after every step, as NCCL's ring does. order may leave out or repeat a rank.
func Reduce(t dtype.Type, op dtype.Op, inputs [][]byte, order []int) []byte {
	round := func(value float64) float64 { return t.Decode(t.Encode(value)) }
	fraction := 1 / float64(len(inputs))
	if t != dtype.Double {
		fraction = round(float64(float32(fraction)))
	}
	var output []byte
	for at := int64(0); at < int64(len(inputs[0])); at += t.Size() {
		var total float64
		for step, rank := range order {
			value := t.Decode(t.Load(inputs[rank][at:]))
			if op == dtype.MulSum {
				value = round(value * dtype.MulSumScalar(rank))
			} else if op == dtype.Avg && t.IsFloat() {
				value = round(value * fraction)
			}
			switch {
			case step == 0:
				total = value
			case op == dtype.Prod:
				total = round(total * value)
			case op == dtype.Max:
				total = max(total, value)
			case op == dtype.Min:
				total = min(total, value)
			default:
				total = round(total + value)
			}
		}
		if op == dtype.Avg && !t.IsFloat() {
			total = float64(int64(total) / int64(len(inputs)))
		}
		output = t.Append(output, total)
	}
	return output
}

// Faults returns what rank 0 must get from an allreduce of count elements, its
// right output, and outputs with one fault each, by name. victim is the rank that goes missing or is doubled.
func Faults(t dtype.Type, op dtype.Op, ranks, victim int, count int64) (expected pattern.Region, right []byte, faulty map[string][]byte) {
	shape := collective.AllReduce.Shape(count*t.Size(), t.Size(), ranks, 0, nil)
	inputs, order := make([][]byte, ranks), make([]int, ranks)
	for rank := range ranks {
		var input pattern.Region
		input, expected = new(pattern.Source).Regions(shape, shape.Layout(rank), t, op, rank, 1)
		inputs[rank], order[rank] = Materialize(input), rank
	}
	right = Reduce(t, op, inputs, order)

	flipped, moved := bytes.Clone(right), bytes.Clone(right)
	flipped[len(flipped)-1] ^= 0x10
	const chunk = 512
	copy(moved[chunk:2*chunk], right)
	faulty = map[string][]byte{
		"a flipped bit":              flipped,
		"a chunk in the wrong place": moved,
		"an output never written":    Materialize(expected.Inverse()),
		"a missing rank":             Reduce(t, op, inputs, slices.Delete(slices.Clone(order), victim, victim+1)),
	}
	if op != dtype.Max && op != dtype.Min { // where a doubled rank does no harm
		faulty["a doubled rank"] = Reduce(t, op, inputs, append(order, victim))
	}
	return expected, right, faulty
}

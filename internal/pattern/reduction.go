package pattern

import (
	"math"
	"math/bits"

	"ncclbench/internal/dtype"
)

// reduction makes tiles whose reduction is exact, in any order. The work is
// proportional to Period plus the number of ranks, never to their product.
type reduction struct {
	t     dtype.Type
	op    dtype.Op
	ranks int
}

// A rule returns one rank's input at an element of the tile, and the result there.
type rule func(element, rank int) (input, expected float64)

func (r reduction) tiles(rank int) (input, expected []byte) {
	values := r.rule()
	room := Period*r.t.Size() + dtype.MaxSize
	input, expected = make([]byte, 0, room), make([]byte, 0, room)
	for element := range Period {
		in, out := values(element, rank)
		input, expected = r.t.Append(input, in), r.t.Append(expected, out)
	}
	return input, expected
}

func (r reduction) rule() rule {
	// One below the limit, so that a doubled rank cannot round back to the right sum.
	capacity := r.t.MaxExact() - 1
	ranks := int64(r.ranks)
	switch {
	case r.op == dtype.Max || r.op == dtype.Min:
		return r.extreme
	case r.op == dtype.Prod:
		return r.product()
	case r.op == dtype.Sum:
		return r.sum(capacity, func(int) float64 { return 1 }, 1)
	case r.op == dtype.MulSum:
		// After NCCL applies the scalar, every rank's term has been doubled.
		if !r.t.IsFloat() {
			capacity /= 2
		}
		return r.sum(capacity, func(rank int) float64 { return 2 / dtype.MulSumScalar(rank) }, 2)
	case !r.t.IsFloat() && capacity >= ranks:
		// Terms are multiples of the rank count, so that the division loses none of them.
		return r.sum(capacity/ranks, func(int) float64 { return float64(ranks) }, 1)
	case !r.t.IsFloat():
		return r.sum(capacity, func(int) float64 { return 1 }, 0) // any sum that fits divides to zero
	case r.ranks&(r.ranks-1) == 0 && -bits.TrailingZeros(uint(r.ranks)) >= r.t.MinExponent():
		return r.sum(capacity, func(int) float64 { return 1 }, 1/float64(ranks))
	}
	return r.inexactAverage()
}

// sign makes half the elements negative, where the type allows.
func (r reduction) sign(element int) float64 {
	if r.t.Signed() && mix(uint64(element))&1 == 1 {
		return -1
	}
	return 1
}

// scale is a signed power of two, which varies the elements of narrow floating-point types at no cost in precision.
func (r reduction) scale(element int) float64 {
	if !r.t.IsFloat() {
		return r.sign(element)
	}
	return r.sign(element) * float64(int(1)<<(mix(uint64(element))>>1&3))
}

// sum multiplies each rank's term by inputFactor, and the sum of the terms by resultFactor.
func (r reduction) sum(capacity int64, inputFactor func(rank int) float64, resultFactor float64) rule {
	terms := newTerms(capacity, r.ranks)
	return func(element, rank int) (float64, float64) {
		term, total := terms.at(element, rank)
		scale := r.scale(element)
		return positiveZero(scale * float64(term) * inputFactor(rank)), positiveZero(scale * float64(total) * resultFactor)
	}
}

// product sums exponents: its inputs are powers of two, and 1 where a rank sits out.
func (r reduction) product() rule {
	terms := newTerms(int64(min(r.t.MaxExponent(), 1000)), r.ranks)
	return func(element, rank int) (float64, float64) {
		term, total := terms.at(element, rank)
		input := math.Ldexp(1, int(term))
		if rank == element%r.ranks {
			input *= r.sign(element)
		}
		return input, r.sign(element) * math.Ldexp(1, int(total))
	}
}

// extreme lets each rank in turn hold the winning value.
func (r reduction) extreme(element, rank int) (input, expected float64) {
	sign, half := r.sign(element), uint64(r.t.MaxExact()/2)
	value := func(rank int, wins bool) float64 {
		magnitude := 1 + mix(uint64(rank*Period+element)<<1)%half
		if largeWins := (r.op == dtype.Max) == (sign > 0); wins == largeWins {
			magnitude += half
		}
		return sign * float64(magnitude)
	}
	winner := element % r.ranks
	return value(rank, rank == winner), value(winner, true)
}

// inexactAverage is for when the type cannot hold 1/ranks. NCCL multiplies each
// input by that fraction, rounded, so only a sum of two equal powers of two stays exact.
func (r reduction) inexactAverage() rule {
	fraction := 1 / float64(r.ranks)
	if r.t != dtype.Double {
		fraction = r.t.Decode(r.t.Encode(float64(float32(fraction)))) // NCCL rounds twice too
	}
	return func(element, rank int) (input, expected float64) {
		if seat(element, rank, 2, r.ranks) < 2 {
			input = r.scale(element)
		}
		return input, positiveZero(2 * r.scale(element) * fraction)
	}
}

// positiveZero turns -0, which a sum with +0 never gives, into +0.
func positiveZero(value float64) float64 {
	if value == 0 {
		return 0
	}
	return value
}

// terms deals out small positive whole numbers whose sum never exceeds a
// capacity. Where the capacity is too small for every rank to add one, a window
// of ranks does, and it moves on with each element so that all get their turn.
type terms struct {
	ranks, window int
	// before holds running sums of one random sequence, of which each element
	// uses a stretch. They may wrap around; their differences are still right.
	before []int64
}

func newTerms(capacity int64, ranks int) terms {
	const variety = 4 // distinct terms, so that one rank's cannot stand in for another's
	toReachAll := int64(ranks+Period-1) / Period
	window := min(int64(ranks), capacity, max(2, capacity/variety, toReachAll))
	t := terms{ranks: ranks, window: int(window), before: make([]int64, Period+window+1)}
	for i := range len(t.before) - 1 {
		t.before[i+1] = t.before[i] + 1 + int64(mix(^uint64(i))%uint64(capacity/window))
	}
	return t
}

// at returns a rank's term at an element, which is 0 outside the window, and the sum of all ranks' terms.
func (t terms) at(element, rank int) (term, total int64) {
	if position := seat(element, rank, t.window, t.ranks); position < t.window {
		term = t.before[element+position+1] - t.before[element+position]
	}
	return term, t.before[element+t.window] - t.before[element]
}

// seat returns how far a rank is past the start of an element's window.
func seat(element, rank, window, ranks int) int {
	return (rank + ranks - element*window%ranks) % ranks
}

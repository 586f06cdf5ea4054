package measure

import (
	"math"
	"slices"

	"ncclbench/internal/result"
)

// How long a batch is.
//
// A batch of n operations takes about fill + n × time. The fill is whatever is paid once for each
// batch. That is starting and waiting, and also the time that the first operation takes to pass
// along a chain of ranks, which grows with the job. nccl-tests spreads the fill over 20
// operations, so a batch of any other length can give a different time.
// A full batch therefore has 20 iterations. There are two exceptions:
//
//   - A batch is shorter where batches of that length and of twice that length give the same time.
//     The fill is then too small to matter.
//   - On one host, a batch is longer where 20 operations are so quick that starting and waiting
//     would show. Across hosts it never is, since that would also hide the fill of a chain.
const (
	fullBatch = result.NCCLTestsIterations

	// maxShortError is how far the time from a short batch may lie from that of a full batch.
	maxShortError = 0.015
	// shortBatchOverheads is how many times its overhead a short batch must last to be worth a try.
	shortBatchOverheads = 500
	// maxShortTries bounds the time that is spent on short batches which then prove too short.
	maxShortTries = 2

	// longBatchOverheads is how many times its overhead a long batch lasts.
	longBatchOverheads = 64
	maxLongBatch       = 100_000
)

// batchKind says how the length of a task's batches compares with a full batch.
type batchKind int

const (
	notStarted batchKind = iota
	shortUnproven
	shortProven
	full
	long
)

// shortError estimates how far the time from a short batch may be from that of a full batch, as
// a fraction. The times are from batches of the given length and of twice that length.
func shortError(iterations int, times ...float64) float64 {
	// The times of the two lengths differ by half of the fill's share in the shorter batch.
	// Noise is counted as fill too.
	fillShare := 2 * (slices.Max(times)/slices.Min(times) - 1)
	return fillShare * (1 - float64(iterations)/fullBatch)
}

// worstShortError is shortError for the group that is furthest off.
func (s *sampler) worstShortError(withWarmUp bool) (worst float64) {
	for g, times := range s.samples {
		if len(times) == 0 || s.idle[g] {
			continue
		}
		if withWarmUp {
			times = append(slices.Clone(times), s.warmUps[g])
		}
		worst = max(worst, shortError(s.iterations, times...))
	}
	return worst
}

// iterationsFor returns how many iterations it takes for a batch to last the given multiple of
// its overhead. operation is the time of one operation.
func (s *sampler) iterationsFor(overheads, operation float64) int {
	iterations := overheads * s.overhead / (operation * float64(s.method.Aggregate))
	return int(math.Ceil(min(iterations, maxLongBatch)))
}

// tryLength starts afresh with short batches of atLeast iterations or more,
// or with full batches if short ones could save too little.
func (s *sampler) tryLength(atLeast int) []order {
	iterations := max(atLeast, s.iterationsFor(shortBatchOverheads, s.quickest))
	// Trying a short length costs four times that length.
	// Full batches cost three times their length, or only once their length if they are slow.
	longestWorthTrying := fullBatch / 2
	fullIsSlow := s.batchTime(fullBatch, s.quickest) >= slowBatch
	if fullIsSlow {
		longestWorthTrying = 3
	}
	if iterations > longestWorthTrying || s.shortTries == maxShortTries {
		s.restart(full, fullBatch)
		first := s.order(fullBatch, 1)
		if s.mayLengthen && !fullIsSlow {
			// This batch may well be dropped, and more will follow it, so the check can wait.
			first.Check = false
			s.checked = false
		}
		return []order{first}
	}
	s.shortTries++
	s.restart(shortUnproven, iterations)
	return []order{s.order(2*iterations, 1), s.order(iterations, 1)}
}

// proveShort asks for more batches until three timings show that short ones give the right time.
// If they do not, it starts afresh with longer ones.
func (s *sampler) proveShort() []order {
	// The length may have come from a first call that also opened connections.
	if 2*s.iterationsFor(shortBatchOverheads, s.quickest) > 3*s.iterations {
		return s.tryLength(2 * s.iterations)
	}
	if off := s.worstShortError(false); off > maxShortError {
		// The error falls in proportion to the length. Aim for a little less than is allowed.
		needed := math.Ceil(min(1.25*float64(s.iterations)*off/maxShortError, fullBatch))
		return s.tryLength(max(2*s.iterations, int(needed)))
	}
	// Two timings can agree by chance, so a third is needed. If the batches have one iteration,
	// the last warm-up can be that third timing.
	warmUpAgrees := s.iterations == 1 && s.worstShortError(true) <= maxShortError
	if s.taken() < minSamples && !warmUpAgrees {
		return []order{s.order(s.iterations, 1)}
	}
	s.kind = shortProven
	return nil
}

// lengthen starts afresh with long batches if full ones have turned out to be very quick.
func (s *sampler) lengthen() []order {
	iterations := s.iterationsFor(longBatchOverheads, s.slowest)
	if !s.mayLengthen || 2*iterations <= 3*fullBatch {
		return nil
	}
	s.restart(long, iterations)
	return []order{s.order(iterations, 1)}
}

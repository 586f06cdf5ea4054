package measure

import (
	"math"
	"slices"
	"time"

	"ncclbench/internal/result"
	"ncclbench/internal/stats"
)

const (
	// A batch lasts at least shortBatch times its overhead, and is not made longer than longBatch times.
	shortBatch = 50
	longBatch  = 500

	// minSamples are enough for batches of steadyBatch overheads, which average their own noise; shorter ones need minShortSamples to be called precise.
	steadyBatch     = 100
	minSamples      = 3
	minShortSamples = 10
	maxSamples      = 10_000

	maxTailIterations = 1000
)

// Without --max-time, the rows of a sweep share sweepBudget, within these bounds for each.
const (
	sweepBudget  = 800 * time.Millisecond
	minRowBudget = 3 * time.Millisecond
	maxRowBudget = 25 * time.Millisecond
)

// DefaultBudget returns the seconds of sampling for each of so many rows.
func DefaultBudget(rows int) float64 {
	return min(max(sweepBudget/time.Duration(max(1, rows)), minRowBudget), maxRowBudget).Round(100 * time.Microsecond).Seconds()
}

// batchLength returns the iterations in a batch, given one iteration's time and a batch's overhead, in the same unit.
func batchLength(iteration, overhead float64) int {
	// The overhead is timed too, so a batch must be long enough to swamp it.
	atLeast := shortBatch * overhead / iteration
	// nccl-tests overlaps 20 operations. Doing the same keeps the times equal to its own,
	// but once the overhead is a small fraction of a percent, more iterations only cost time.
	enough := min(result.PeerIterations, longBatch*overhead/iteration)
	// An operation that does nothing could ask for any number.
	return int(math.Ceil(min(max(atLeast, enough), 1e5)))
}

// sampler decides how one task is sampled. All times are in microseconds.
type sampler struct {
	method   *result.Method
	overhead float64
	// doesNothing is set if no group moves any data.
	doesNothing bool

	iterations int
	// samples holds each group's time for one operation in each batch so far. A group that has failed, or sits out, has none.
	samples [][]float64
	// slowest is the median of the slowest group.
	slowest float64
	stop    result.Stop
}

// next returns how many more batches to take, of s.iterations each, or 0 and sets s.stop.
func (s *sampler) next() (batches int) {
	m := s.method
	live := slices.DeleteFunc(slices.Clone(s.samples), func(group []float64) bool { return len(group) == 0 })
	switch {
	case s.iterations == 0:
		s.iterations = s.firstLength()
		return 1
	case m.Iterations > 0 || len(live) == 0:
		s.stop = result.FixedCount
		return 0
	case s.doesNothing:
		s.stop = result.DidNothing
		return 0
	}

	var uncertainty float64
	s.slowest = 0
	for _, group := range live {
		summary := stats.Summarize(group)
		s.slowest, uncertainty = max(s.slowest, summary.Median), max(uncertainty, summary.Uncertainty())
	}
	// Short batches overstate the time, so their samples are dropped once that shows.
	if wanted := s.wantedLength(s.slowest * float64(m.Aggregate)); 2*wanted > 3*s.iterations {
		s.iterations = wanted
		clear(s.samples)
		return 1
	}

	taken, batch := len(live[0]), s.slowest*float64(m.Aggregate*max(1, m.GraphLaunches)*s.iterations)
	affordable := min(int(m.MaxSeconds*1e6/batch), maxSamples)
	needed := minSamples
	if batch < steadyBatch*s.overhead {
		needed = max(minSamples, min(minShortSamples, affordable))
	}
	switch {
	case taken < needed:
		return needed - taken
	case uncertainty <= m.Precision:
		s.stop = result.Precise
	case taken >= affordable:
		s.stop = result.OutOfBudget
	default:
		return min((taken+1)/2, affordable-taken)
	}
	return 0
}

func (s *sampler) wantedLength(iteration float64) int {
	// Each launch of a graph has a cost of its own, which nccl-tests spreads over 20 operations and no more.
	if s.method.GraphLaunches > 0 {
		return min(batchLength(iteration, s.overhead), result.PeerIterations)
	}
	return batchLength(iteration, s.overhead)
}

func (s *sampler) firstLength() int {
	switch {
	case s.method.Iterations > 0:
		return s.method.Iterations
	case s.doesNothing:
		return result.PeerIterations
	}
	return 1
}

// tailIterations returns how many single iterations -I times.
func (s *sampler) tailIterations() int {
	if s.method.Iterations > 0 {
		return s.method.Iterations
	}
	affordable := s.method.MaxSeconds * 1e6 / (s.slowest * float64(s.method.Aggregate))
	return s.method.TailSkip + int(min(max(affordable, result.PeerIterations), maxTailIterations))
}

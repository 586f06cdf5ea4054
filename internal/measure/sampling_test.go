package measure

import (
	"math"
	"math/rand/v2"
	"testing"

	"ncclbench/internal/base/stats"
	"ncclbench/internal/result"
)

const modelOverhead = 10

// model is a device on which a batch takes fill, and then a time for each operation.
type model struct {
	fill      float64
	operation func(batch int) float64
	oneHost   bool
}

// sampled is what came of running a sampler against a model.
type sampled struct {
	*sampler
	operations int
	// checkedSample is set if a batch of two or more operations was checked, and counts.
	checkedSample bool
}

func (s sampled) median() float64 { return stats.Median(s.samples[0]) }

func sample(method result.Method, m model) sampled {
	method.Aggregate = 1
	batch := 0
	timeOf := func(iterations int) float64 {
		batch++
		operations := float64(iterations * max(1, method.GraphLaunches))
		return m.operation(batch) + (m.fill+modelOverhead)/operations
	}
	s := sampled{sampler: &sampler{
		method:      &method,
		overhead:    modelOverhead,
		fixed:       method.Iterations,
		mayLengthen: m.oneHost,
		idle:        []bool{false},
		warmUps:     []float64{timeOf(1)},
		samples:     make([][]float64, 1),
	}}
	for orders := s.next(); orders != nil; orders = s.next() {
		eachBatch(orders, func(o order, isFirstBatch bool) {
			s.samples[0] = append(s.samples[0], timeOf(o.Iterations))
			s.operations += o.Iterations
			if isFirstBatch && o.Restart {
				s.checkedSample = false
			}
			if isFirstBatch && o.Check && o.Iterations > 1 {
				s.checkedSample = true
			}
		})
	}
	return s
}

var adaptive = result.Method{Precision: 0.02, MaxSeconds: 0.025}

func noisy(random *rand.Rand, micros, spread float64) func(int) float64 {
	return func(int) float64 { return micros * (1 + spread*(random.Float64()-0.5)) }
}

// stallIn makes the operations of one batch take 50 ms each. Batch 1 is the warm-up.
func stallIn(stalled int, micros float64) func(int) float64 {
	return func(batch int) float64 {
		if batch == stalled {
			return 50_000
		}
		return micros
	}
}

func TestSampling(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for name, c := range map[string]struct {
		method    result.Method
		operation func(int) float64
		// fewest and most bound the number of batches.
		fewest, most int
		stop         result.Stop
		// allowed is the fraction by which the median may be off.
		median, allowed float64
	}{
		"slow and steady": {
			method: adaptive, operation: noisy(random, 30_000, 0.001),
			fewest: 2, most: 2, stop: result.Precise, median: 30_000, allowed: 0.002,
		},
		"slow and noisy": {
			method: adaptive, operation: noisy(random, 30_000, 0.1),
			fewest: 1, most: 1, stop: result.OutOfBudget, median: 30_000, allowed: 0.05,
		},
		"cheap and steady": {
			method: adaptive, operation: noisy(random, 1, 0.001),
			fewest: 10, most: 10, stop: result.Precise, median: 1, allowed: 0.06,
		},
		"cheap and noisy": {
			method: adaptive, operation: noisy(random, 5.5, 0.18),
			fewest: 15, most: 90, stop: result.Precise, median: 5.5, allowed: 0.06,
		},
		"too noisy to be precise": {
			method: adaptive, operation: noisy(random, 40, 1),
			fewest: 20, most: 40, stop: result.OutOfBudget, median: 40, allowed: 0.3,
		},
		"fixed": {
			method: result.Method{Iterations: 7}, operation: stallIn(0, 100),
			fewest: 1, most: 1, stop: result.FixedCount, median: 100, allowed: 0.015,
		},
		"a stall in the warm-up": {
			method: adaptive, operation: stallIn(1, 5),
			fewest: 10, most: 10, stop: result.Precise, median: 5, allowed: 0.06,
		},
		"a stall in the first batch": {
			method: adaptive, operation: stallIn(2, 5),
			fewest: 10, most: 10, stop: result.Precise, median: 5, allowed: 0.06,
		},
		"a slow first call": {
			method: adaptive, operation: stallIn(1, 30_000),
			fewest: 3, most: 3, stop: result.Precise, median: 30_000, allowed: 0.002,
		},
	} {
		*random = *rand.New(rand.NewPCG(1, 1))
		s := sample(c.method, model{operation: c.operation, oneHost: true})
		taken := len(s.samples[0])
		wrongCount := taken < c.fewest || taken > c.most
		wrongMedian := math.Abs(s.median()/c.median-1) > c.allowed
		if wrongCount || wrongMedian || s.stop != c.stop || !s.checkedSample {
			t.Errorf("%s: %d batches of %d, median %g, stopped for %s, checked: %v",
				name, taken, s.iterations, s.median(), s.stop, s.checkedSample)
		}
	}
}

func TestAChainTakesTheTimeOfABatchOfTwenty(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 2))
	var worst float64
	for ranks := 8; ranks <= 4096; ranks *= 2 {
		for bytes := 8.0; bytes <= 1<<33; bytes *= 2 {
			for _, bytesPerMicro := range []float64{250, 12_000, 400_000} {
				for _, noise := range []float64{0, 0.002, 0.01} {
					// Each hop passes on a chunk of at most 512 KiB, and takes 5 µs more.
					hop := 5 + min(bytes, 1<<19)/bytesPerMicro
					chain := model{fill: float64(ranks-1) * hop}
					operation := 4 + bytes/bytesPerMicro
					chain.operation = noisy(random, operation, noise)
					s := sample(adaptive, chain)
					want := operation + (chain.fill+modelOverhead)/20
					off := math.Abs(s.median()/want - 1)
					worst = max(worst, off)
					if off > 0.03 || !s.checkedSample {
						t.Errorf("%d ranks, %g bytes at %g bytes/µs: "+
							"%g µs from batches of %d, want %g; checked: %v",
							ranks, bytes, bytesPerMicro,
							s.median(), s.iterations, want, s.checkedSample)
					}
				}
			}
		}
	}
	t.Logf("the worst case is %.2f%% off", 100*worst)
}

func TestABurstAtTheStartOfABatchCountsAsInABatchOfTwenty(t *testing.T) {
	// A link's shaper lets the first 128 KiB through at once.
	burst := model{fill: -524, operation: stallIn(0, 4194)}
	got := sample(adaptive, burst).median()
	want := 4194 - 514/20.0
	if math.Abs(got/want-1) > maxShortError {
		t.Errorf("got %g µs, want %g", got, want)
	}
}

func TestSlowOperationsCostLittleMoreThanOneFullBatch(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 3))
	for fill, most := range map[float64]int{0: 3, 600: 15, 30_000: 23} {
		s := sample(adaptive, model{fill: fill, operation: noisy(random, 30_000, 0.001)})
		if s.operations > most {
			t.Errorf("with a fill of %g µs, %d operations were timed, want at most %d",
				fill, s.operations, most)
		}
	}
}

func TestSlowOperationsGetShortGraphsAndTails(t *testing.T) {
	method := adaptive
	method.GraphLaunches = 2
	for micros, want := range map[float64][2]int{5: {20, 1000}, 100: {20, 249}, 30_000: {1, 20}} {
		s := sample(method, model{operation: stallIn(0, micros)})
		if got := [2]int{s.iterations, s.tailIterations()}; got != want {
			t.Errorf("at %g µs, a graph and a tail have %v iterations, want %v", micros, got, want)
		}
	}
}

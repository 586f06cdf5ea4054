package measure

import (
	"math/rand/v2"
	"testing"

	"ncclbench/internal/result"
	"ncclbench/internal/stats"
)

// sample runs a sampler against a device whose batches cost 10 µs beyond their operations.
func sample(method result.Method, operation func(batch int) float64) (s *sampler, spent float64) {
	const overhead = 10
	method.Aggregate = 1
	s = &sampler{method: &method, overhead: overhead, samples: make([][]float64, 1)}
	for batch, batches := 0, s.next(); batches > 0; batches = s.next() {
		for range batches {
			took := operation(batch)*float64(s.iterations) + overhead
			s.samples[0], spent, batch = append(s.samples[0], took/float64(s.iterations)), spent+took, batch+1
		}
	}
	return s, spent
}

func TestSampling(t *testing.T) {
	adaptive := result.Method{Precision: 0.02, MaxSeconds: 0.025}
	random := rand.New(rand.NewPCG(1, 1))
	noisy := func(micros, spread float64) func(int) float64 {
		return func(int) float64 { return micros * (1 + spread*random.Float64()) }
	}
	for name, c := range map[string]struct {
		method          result.Method
		operation       func(int) float64
		fewest, most    int
		stop            result.Stop
		median, allowed float64
	}{
		"slow and steady":  {adaptive, noisy(30_000, 0.001), 3, 3, result.Precise, 30_000, 0.002},
		"cheap and steady": {adaptive, noisy(1, 0.001), 10, 10, result.Precise, 1, 0.06},
		"cheap and noisy":  {adaptive, noisy(5, 0.2), 15, 90, result.Precise, 5.5, 0.06},
		"hopeless":         {adaptive, noisy(20, 2), 20, 40, result.OutOfBudget, 40, 0.3},
		"fixed":            {result.Method{Iterations: 7}, noisy(100, 0), 1, 1, result.FixedCount, 100, 0.015},
		"a hiccup in the first batch": {adaptive, func(batch int) float64 {
			return map[bool]float64{true: 50_000, false: 5}[batch == 0]
		}, 10, 10, result.Precise, 5, 0.06},
	} {
		random = rand.New(rand.NewPCG(1, 1))
		s, spent := sample(c.method, c.operation)
		taken, median := len(s.samples[0]), stats.Median(s.samples[0])
		if taken < c.fewest || taken > c.most || s.stop != c.stop || median < c.median*(1-c.allowed) || median > c.median*(1+c.allowed) {
			t.Errorf("%s: %d batches of %d in %.0f µs, median %g, stopped for %s", name, taken, s.iterations, spent, median, s.stop)
		}
	}
}

func TestSlowOperationsGetShortGraphsAndTails(t *testing.T) {
	for micros, want := range map[float64][2]int{5: {20, 1000}, 100: {20, 248}, 30_000: {1, 20}} {
		s, _ := sample(result.Method{Precision: 0.02, MaxSeconds: 0.025, GraphLaunches: 2}, func(int) float64 { return micros })
		if got := [2]int{s.iterations, s.tailIterations()}; got != want {
			t.Errorf("at %g µs, a graph and a tail have %v iterations, want %v", micros, got, want)
		}
	}
}

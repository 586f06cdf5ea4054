package stats

import (
	"math/rand/v2"
	"testing"
)

func TestTheIntervalContainsTheMedian(t *testing.T) {
	const trials = 2000
	random := rand.New(rand.NewPCG(1, 1))
	for _, n := range []int{6, 10, 15, 35, 100} {
		contained := 0
		sample := make([]float64, n)
		for range trials {
			for i := range sample {
				sample[i] = 1 / random.Float64() // a heavy tail, with a median of 2
			}
			if s := Summarize(sample); s.Low <= 2 && 2 <= s.High {
				contained++
			}
		}
		if rate := float64(contained) / trials; rate < 0.94 || rate > 0.995 {
			t.Errorf("with %d values the interval contained the median in %.1f%% of trials",
				n, 100*rate)
		}
	}
}

package soak

import (
	"encoding/json"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"ncclbench/internal/base/exit"
	"ncclbench/internal/result"
)

// simulate runs a soak of 100 s with two sizes, on a modelled clock. slowness gives the factor on
// the times of a cycle that starts at a given second. It returns the log and the soak's length.
func simulate(cycle time.Duration, slowness func(second float64) float64) (*Log, time.Duration) {
	log := NewLog(100 * time.Second)
	var elapsed time.Duration
	for !log.Done() {
		factor := slowness(elapsed.Seconds())
		log.Add([]result.Row{row(8, 10*factor), row(64, 100*factor)})
		elapsed += time.Duration(factor * float64(cycle))
		log.EndCycle(elapsed)
	}
	return log, elapsed
}

// between returns a slowness that is factor from one second to another, and 1 at other times.
func between(from, to, factor float64) func(float64) float64 {
	return func(second float64) float64 {
		if from <= second && second < to {
			return factor
		}
		return 1
	}
}

func TestASoakFailsOnlyIfItEndsSlower(t *testing.T) {
	const never = math.MaxFloat64
	for name, c := range map[string]struct {
		slowness func(float64) float64
		want     exit.Code
	}{
		"steady":                     {between(0, 0, 1), exit.OK},
		"24% slower":                 {between(50, never, 1.24), exit.OK},
		"a cold start":               {between(0, 1, 3), exit.OK},
		"slow in the middle":         {between(30, 60, 3), exit.OK},
		"disturbed as the time ends": {between(98, 103, 3), exit.OK},
		"26% slower":                 {between(50, never, 1.26), exit.BadVerdict},
		"85 times slower":            {between(50, never, 85), exit.BadVerdict},
		"slow after the first cycle": {between(0.001, never, 3), exit.BadVerdict},
		"slow only near the end":     {between(90, never, 1.5), exit.BadVerdict},
		"ever slower":                {func(s float64) float64 { return 1 + s/300 }, exit.BadVerdict},
	} {
		for _, cycle := range []time.Duration{10 * time.Millisecond, time.Second, 7 * time.Second} {
			log, _ := simulate(cycle, c.slowness)
			summary := log.Summary()
			got := exit.CodeOf(log.Verdict())
			if got != c.want || (summary.Slowdown != nil) != (c.want != exit.OK) {
				t.Errorf("%s, with cycles of %s: got code %d and slowdown %v",
					name, cycle, got, summary.Slowdown)
			}
			if len(summary.Intervals) > intervalCount {
				t.Errorf("%s: got %d intervals", name, len(summary.Intervals))
			}
		}
	}
}

func TestOnlyASlowEndingIsRetested(t *testing.T) {
	const cycle = 10 * time.Millisecond
	if _, took := simulate(cycle, between(0, 0, 1)); took != 100*time.Second {
		t.Errorf("a steady soak took %s", took)
	}
	if _, took := simulate(cycle, between(50, 999, 2)); took != 105*time.Second {
		t.Errorf("a soak that slowed down took %s", took)
	}
}

func TestErrorRatesWithNoise(t *testing.T) {
	const soaks = 500
	random := rand.New(rand.NewPCG(1, 2))
	failures := func(slowdown, disturbedShare float64) (count int) {
		for range soaks {
			log, _ := simulate(200*time.Millisecond, func(second float64) float64 {
				factor := between(50, 999, slowdown)(second) * (1 + 0.03*random.NormFloat64())
				if random.Float64() < disturbedShare {
					factor *= 3
				}
				return factor
			})
			if log.Verdict() != nil {
				count++
			}
		}
		return count
	}
	falseAlarms := failures(1, 0.1)
	found := failures(1.35, 0)
	t.Logf("of %d soaks: %d false alarms, and %d slowdowns found", soaks, falseAlarms, found)
	if falseAlarms > soaks/100 || found < soaks*99/100 {
		t.Error("want at most 1% false alarms, and at least 99% of the slowdowns found")
	}
}

func TestOneSlowLinkIsNotLostAmongOtherCases(t *testing.T) {
	log := NewLog(100 * time.Second)
	for second := 1; !log.Done(); second++ {
		for group := range 8 {
			for bytes := int64(8); bytes <= 1<<20; bytes *= 2 {
				r := row(bytes, 10)
				r.Group = group
				if second > 50 && group == 3 && bytes == 1<<20 {
					r.Time = 15
				}
				log.Add([]result.Row{r})
			}
		}
		log.EndCycle(time.Duration(second) * time.Second)
	}
	err := log.Verdict()
	if err == nil || !strings.Contains(err.Error(), "group 3 at its largest size took 50% longer") {
		t.Errorf("got the verdict %v", err)
	}
}

func TestRowsCoverTheWholeSoak(t *testing.T) {
	log, _ := simulate(10*time.Millisecond, between(20, 90, 2))
	large := log.Rows()[1]
	if large.Time != 200 || *large.BusBW != 0.5 || large.Cycles != log.Summary().Cycles {
		t.Errorf("got %g µs and %g GB/s over %d cycles", large.Time, *large.BusBW, large.Cycles)
	}
	if len(large.Samples) != intervalCount {
		t.Fatalf("got the samples %v", large.Samples)
	}
	for interval, micros := range large.Samples {
		if want := 100 * between(4, 18, 2)(float64(interval)); float64(micros) != want {
			t.Errorf("interval %d took %g µs, want %g", interval, micros, want)
		}
	}

	wrong := row(64, 1)
	wrong.Check = result.Wrong
	log.Add([]result.Row{wrong})
	if rows := log.Rows(); len(rows) != 3 || rows[1].Time != 200 || rows[2].Check != result.Wrong {
		t.Errorf("after wrong data, got the rows %+v", rows)
	}
}

func TestTenTimesTheLengthKeepsEveryStallInTheSameSpace(t *testing.T) {
	const stallsPerCycle = 500
	savedBytes := func(cycles int) int {
		log := NewLog(time.Duration(cycles) * time.Second)
		for cycle := range cycles {
			log.Add([]result.Row{row(8, 10)})
			stalls := make([]result.Stall, stallsPerCycle)
			for i := range stalls {
				stalls[i] = result.Stall{At: time.Unix(int64(cycle), 0), Seconds: 0.1}
			}
			stalls[0].Seconds = 0.5
			log.AddStalls(stalls)
			log.EndCycle(time.Duration(cycle+1) * time.Second)
		}
		summary := log.Summary()
		inIntervals, long := 0, 0
		for _, interval := range summary.Intervals {
			inIntervals += interval.StallCount
		}
		for _, stall := range summary.Stalls {
			if stall.Seconds == 0.5 {
				long++
			}
		}
		want := cycles * stallsPerCycle
		if summary.StallCount != want || inIntervals != want || long != cycles {
			t.Errorf("%d cycles: %d stalls, %d in the intervals, and %d long stalls listed",
				cycles, summary.StallCount, inIntervals, long)
		}
		c := log.cases[0]
		text, err := json.Marshal([]any{summary, log.Rows(), c.earliest, c.latest, log.latestEnds})
		if err != nil {
			t.Fatal(err)
		}
		return len(text)
	}
	if usual, long := savedBytes(20), savedBytes(200); long > usual+usual/1000 {
		t.Errorf("the soak grew from %d to %d bytes", usual, long)
	}
}

func TestStarvedRanksExcuseOnlyWhatTheyExplain(t *testing.T) {
	for name, c := range map[string]struct {
		slowdown, jitter, waitShare float64
		wantExcused                 bool
	}{
		"starved and unsteady":  {slowdown: 3, jitter: 0.3, waitShare: 0.7, wantExcused: true},
		"starved but steady":    {slowdown: 3, jitter: 0.02, waitShare: 0.7},
		"unsteady on idle host": {slowdown: 3, jitter: 0.3, waitShare: 0.01},
		"far too slow":          {slowdown: 85, jitter: 0.3, waitShare: 0.7},
	} {
		const cycle = 100 * time.Millisecond
		log := NewLog(100 * cycle)
		for n := 1; !log.Done(); n++ {
			micros := 10 * between(50, 999, c.slowdown)(float64(n)) * (1 + c.jitter*float64(n%2))
			log.Add([]result.Row{row(8, micros)})
			log.AddCPUWait(time.Duration(c.waitShare * float64(cycle)))
			log.EndCycle(time.Duration(n) * cycle)
		}
		want := exit.BadVerdict
		if c.wantExcused {
			want = exit.Inconclusive
		}
		if log.Summary().Starved != c.wantExcused || exit.CodeOf(log.Verdict()) != want {
			t.Errorf("%s: starved is %v, and the verdict is %v",
				name, log.Summary().Starved, log.Verdict())
		}
	}
}

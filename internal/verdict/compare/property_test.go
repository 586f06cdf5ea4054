package compare

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"ncclbench/internal/base/units"
	"ncclbench/internal/result"
)

// randomSlowdown returns an edit that slows some sizes, in one placement or both.
func randomSlowdown(random *rand.Rand) func(*result.Row) {
	factor := math.Exp(0.3 * random.ExpFloat64())
	from := int64(8) << random.IntN(28)
	edit := slower(factor, from, from<<(random.IntN(3)*random.IntN(14)))
	if random.IntN(2) == 0 {
		return inPlace(edit)
	}
	return edit
}

// randomSides returns a baseline and a candidate with random counts, noise and disturbances.
func randomSides(random *rand.Rand) (baseline, candidate []result.Launch) {
	rowNoise := 0.05 * random.Float64() * random.Float64()
	launchNoise := 0.1 * random.Float64() * random.Float64()
	side := func(name string, count int) (launches []result.Launch) {
		for i := range count {
			shift := launchNoise * random.NormFloat64()
			launches = append(launches, newLaunch(fmt.Sprint(name, i), 1, func(row *result.Row) {
				row.Time *= math.Exp(shift + rowNoise*random.NormFloat64())
				row.Mean = row.Time * 1.01
			}))
		}
		if random.IntN(2) == 0 {
			return withOneEdited(launches, random.IntN(count), randomSlowdown(random))
		}
		return launches
	}
	return side("base", 1+random.IntN(7)), side("new", 1+random.IntN(5))
}

func TestASlowerCandidateNeverStartsToPass(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	tested := 0
	for trial := range 400 {
		baseline, candidate := randomSides(random)
		before := mustCompare(t, baseline, candidate).Verdict
		for range 4 {
			if random.IntN(2) == 0 {
				candidate = edited(candidate, randomSlowdown(random))
			} else {
				launch := random.IntN(len(candidate))
				candidate = withOneEdited(candidate, launch, randomSlowdown(random))
			}
			after := mustCompare(t, baseline, candidate).Verdict
			if before != Pass {
				tested++
				if after == Pass {
					t.Fatalf("trial %d: a slowdown turned %s into a pass", trial, before)
				}
			}
			before = after
		}
	}
	if tested < 500 {
		t.Errorf("only %d verdicts were bad before the slowdown", tested)
	}
}

func TestAFailedCandidateLaunchNeverPasses(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 2))
	for trial := range 200 {
		baseline, candidate := randomSides(random)
		failed := candidate[random.IntN(len(candidate))]
		failed.Results = failed.Results[:random.IntN(2)*random.IntN(len(failed.Results))]
		if random.IntN(2) == 0 {
			_ = failed.End(errors.New("it died"))
		}
		if mustCompare(t, baseline, candidate).Verdict == Pass {
			t.Fatalf("trial %d passes with a launch of %d rows", trial, len(failed.Results))
		}
	}
}

func TestHostNamesChangeNothing(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 3))
	for trial := range 100 {
		baseline, candidate := randomSides(random)
		before := mustCompare(t, baseline, candidate)
		for _, launch := range slices.Concat(baseline, candidate) {
			name := fmt.Sprint("node", random.IntN(100))
			for i := range launch.Ranks {
				launch.Ranks[i].Host = name
			}
		}
		after := mustCompare(t, baseline, candidate)
		if after.Verdict != before.Verdict || !reflect.DeepEqual(after.Findings, before.Findings) {
			t.Fatalf("trial %d: got %v, want %v", trial, after.Findings, before.Findings)
		}
	}
}

func TestAPassRulesOutAGrossSlowdown(t *testing.T) {
	random := rand.New(rand.NewPCG(4, 4))
	passes := 0
	for trial := range 300 {
		baseline, candidate := randomSides(random)
		c := mustCompare(t, baseline, candidate)
		if c.Verdict != Pass || len(baseline) < enoughLaunches {
			continue
		}
		passes++
		for _, f := range c.Findings {
			if f.Interval[1] > 25 {
				t.Errorf("trial %d passes with %s", trial, &f)
			}
		}
	}
	if passes < 50 {
		t.Errorf("only %d trials passed", passes)
	}
	c := mustCompare(t, scaled("base", 0.8, 0.9, 1, 1.1, 1.2), scaled("new", 1))
	expect(t, "a noisy baseline", c, Inconclusive, "rule out a slowdown of 25%")
}

// scaled returns a launch for each factor, with all its times multiplied by that factor.
func scaled(name string, factors ...float64) []result.Launch {
	launches := steady(name, len(factors))
	for i, factor := range factors {
		launches = withOneEdited(launches, i, slower(factor, 0, units.TiB))
	}
	return launches
}

func TestOneDisturbedBaselineLaunch(t *testing.T) {
	for _, sides := range [][2]int{{3, 1}, {3, 3}, {4, 1}, {5, 3}, {7, 1}} {
		for _, factor := range []float64{0.3, 0.85, 1.15, 1.5, 10} {
			name := fmt.Sprintf("%d against %d, disturbed by %g", sides[0], sides[1], factor)
			baseline := withOneEdited(steady("base", sides[0]), 1, slower(factor, 0, units.TiB))
			candidate := steady("new", sides[1])
			expect(t, name, mustCompare(t, baseline, candidate), Pass, "base1 is set aside")

			slowBand := edited(candidate, slower(1.15, 16*units.MiB, units.TiB))
			expect(t, name, mustCompare(t, baseline, slowBand), Regression, "16 MiB to 1 GiB")

			slowSize := edited(candidate, slower(1.5, units.GiB, units.GiB))
			verdict := Regression
			if sides == [2]int{3, 1} {
				verdict = Inconclusive // Four launches are too few for one size, even undisturbed.
			}
			expect(t, name, mustCompare(t, baseline, slowSize), verdict, "1 GiB")
		}
	}
}

func TestFarSlowerButNoisy(t *testing.T) {
	c := mustCompare(t, scaled("base", 321, 328, 753), scaled("new", 2225, 1461, 2025))
	expect(t, "three against three", c, Regression, "")
	c = mustCompare(t, scaled("base", 321, 400, 753), scaled("new", 2225, 1461, 2025))
	expect(t, "with no launch set aside", c, Regression, "")
}

func TestADisturbedCandidateLaunchIsNoProof(t *testing.T) {
	disturb := func(row *result.Row) {
		row.Time *= 1.5
		row.Mean = row.Time * (1 + 0.6*float64(octaveOf(row.Bytes)%2))
	}
	c := mustCompare(t, steady("base", 7), edited(steady("new", 1), disturb))
	expect(t, "one launch", c, Inconclusive, "launch the candidate 3 times")
	c = mustCompare(t, steady("base", 7), edited(steady("new", 3), disturb))
	expect(t, "three launches", c, Regression, "")
}

package compare

import (
	"flag"
	"fmt"
	"math"
	"math/bits"
	"math/rand/v2"
	"os"
	"slices"
	"testing"

	"gonum.org/v1/gonum/stat/distuv"

	"ncclbench/internal/base/outfile"
	"ncclbench/internal/base/units"
	"ncclbench/internal/format/load"
	"ncclbench/internal/result"
)

// slowdowns lists the slowdowns that a comparison must find.
var slowdowns = []struct {
	name string
	edit func(*result.Row)
}{
	{name: "large +10%", edit: slower(1.1, 16*units.MiB, units.TiB)},
	{name: "small +20%", edit: slower(1.2, 0, 64*units.KiB)},
}

// forEachSplit calls try with every way to pick the given number of candidates from the launches.
// The other launches are the baseline.
func forEachSplit(
	launches []result.Launch, candidates int, try func(baseline, candidate []result.Launch),
) {
	for choice := range uint(1) << len(launches) {
		if bits.OnesCount(choice) != candidates {
			continue
		}
		var sides [2][]result.Launch
		for i, launch := range launches {
			side := (choice >> i) & 1
			sides[side] = append(sides[side], launch)
		}
		try(sides[baselineSide], sides[candidateSide])
	}
}

// tally counts verdicts.
type tally map[Verdict]int

func (t tally) share(v Verdict) float64 {
	return float64(t[v]) / float64(t[Pass]+t[Inconclusive]+t[Regression])
}

func TestRecordedRepeats(t *testing.T) {
	const recorded = "../../../../shared/data/peer-runs/"
	if _, err := os.Stat(recorded); err != nil {
		t.Skip("no recorded launches here")
	}
	for _, set := range []string{"repeats-1-rank", "repeats-2-ranks"} {
		launches, err := load.Paths([]string{recorded + set}, load.Options{})
		if err != nil {
			t.Fatal(err)
		}
		unchanged := tally{}
		slowed := []tally{{}, {}}
		for _, candidates := range []int{4, 1} {
			forEachSplit(launches, candidates, func(baseline, candidate []result.Launch) {
				unchanged[mustCompare(t, baseline, candidate).Verdict]++
				for i, slowdown := range slowdowns {
					slowed[i][mustCompare(t, baseline, edited(candidate, slowdown.edit)).Verdict]++
				}
			})
			t.Logf("%s, up to the splits with %d candidates: unchanged %v, slowed %v",
				set, candidates, unchanged, slowed)
		}
		found := min(slowed[0].share(Regression), slowed[1].share(Regression))
		if unchanged[Regression] > 0 || unchanged.share(Pass) < 0.9 || found < 0.95 {
			t.Errorf("%s is outside the limits", set)
		}
	}
}

// simulate returns launches of 504 cases. Each row has noise, and each launch has a shift. Both
// follow Student's t with 3 degrees of freedom. In addition, 1% of rows are up to twice as slow.
func simulate(random *rand.Rand, count int) []result.Launch {
	heavy := distuv.StudentsT{Sigma: 1, Nu: 3, Src: random}
	launches := make([]result.Launch, count)
	for i := range launches {
		shift := heavy.Rand()
		launches[i] = newLaunch(fmt.Sprint(random.Uint64()), 9, func(row *result.Row) {
			rowNoise, launchNoise := 0.03, 0.015
			if row.Bytes >= 16*units.MiB {
				rowNoise, launchNoise = 0.003, 0.005
			}
			row.Time *= math.Exp(launchNoise*shift + rowNoise*heavy.Rand())
			if random.Float64() < 0.01 {
				row.Time *= 1 + random.Float64()
			}
		})
	}
	return launches
}

var reports = flag.Int("reports", 150, "comparisons to simulate for each number of launches")

func TestSimulatedFalseAlarms(t *testing.T) {
	for _, sides := range [][2]int{{3, 1}, {7, 1}, {5, 2}, {4, 4}, {7, 3}} {
		random := rand.New(rand.NewPCG(6, uint64(sides[0]*10+sides[1])))
		unchanged := tally{}
		slowed := []tally{{}, {}}
		for n := range *reports {
			baseline, candidate := simulate(random, sides[0]), simulate(random, sides[1])
			unchanged[mustCompare(t, baseline, candidate).Verdict]++
			if n%3 > 0 {
				continue
			}
			for i, slowdown := range slowdowns {
				slowed[i][mustCompare(t, baseline, edited(candidate, slowdown.edit)).Verdict]++
			}
		}
		t.Logf("%d against %d: unchanged %v, slowed %v", sides[0], sides[1], unchanged, slowed)
		missed := max(slowed[0].share(Pass), slowed[1].share(Pass))
		foundTooFew := sides[0] > 3 && slowed[0].share(Regression) < 0.8
		if unchanged.share(Regression) > 0.01 || missed > 0.02 || foundTooFew {
			t.Errorf("%d against %d is outside the limits", sides[0], sides[1])
		}
	}
}

// BenchmarkFolders reads and compares 100 launches of 2,016 rows. Each row has 50 samples and the
// times of 8 ranks.
func BenchmarkFolders(b *testing.B) {
	random := rand.New(rand.NewPCG(1, 2))
	dirs := []string{b.TempDir(), b.TempDir()}
	for i := range 100 {
		launch := newLaunch("", 36, func(row *result.Row) {
			row.Time *= 1 + 0.02*random.Float64()
			row.Low = row.Time * 0.99
			row.High = row.Time * 1.01
			row.Mean = row.Time * 1.02
			row.Worst = row.Time * 1.1
			row.Samples = slices.Repeat([]float32{float32(row.Time)}, 50)
			row.RankTimes = slices.Repeat([]float32{float32(row.Time)}, 8)
		})
		if err := outfile.Write(fmt.Sprintf("%s/%d.json", dirs[i%2], i), launch.Write); err != nil {
			b.Fatal(err)
		}
	}
	for b.Loop() {
		launches, err := load.Paths(dirs, load.Options{SkipSamples: true})
		if err != nil {
			b.Fatal(err)
		}
		mustCompare(b, launches[:50], launches[50:])
	}
}

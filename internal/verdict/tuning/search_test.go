package tuning

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"ncclbench/internal/base/units"
	"ncclbench/internal/result"
)

var treeLL = Setting{Algorithm: "Tree", Protocol: "LL"}

// search tunes a simulated allreduce with 3% noise. change may alter any reading.
func search(seed uint64, change func(Trial, *Reading)) (Outcome, error) {
	random := rand.New(rand.NewPCG(seed, 0))
	s := Search{
		Series: result.Series{Collective: "allreduce"}, Channels: []int{4, 8, 16}, Threshold: DefaultThreshold,
		Pairs: []Setting{treeLL, {"Tree", "Simple", 0}, {"Ring", "LL", 0}, {"Ring", "Simple", 0}},
		Lab: func(trials []Trial) (readings []Reading) {
			for _, trial := range trials {
				reading := Reading{Micros: (10 + float64(trial.Size)/1e5) * (1 + 0.03*random.NormFloat64())}
				change(trial, &reading)
				readings = append(readings, reading)
			}
			return readings
		},
	}
	for size := int64(8); size <= units.GiB; size *= 2 {
		s.Sizes = append(s.Sizes, size)
	}
	return s.Run()
}

func TestNoiseAloneGivesNoRecommendation(t *testing.T) {
	const searches = 300
	recommended := 0
	for seed := range uint64(searches) {
		if outcome, _ := search(seed, func(Trial, *Reading) {}); len(outcome.Recommendations) > 0 {
			recommended++
		}
	}
	if t.Logf("%d of %d searches recommended something", recommended, searches); recommended > searches/100 {
		t.Fail()
	}
}

// The screening picks the luckiest of many communicators, whose luck no launch would repeat.
func TestALuckyCommunicatorGivesNoRecommendation(t *testing.T) {
	for seed := range uint64(50) {
		outcome, _ := search(seed, func(trial Trial, reading *Reading) {
			if trial.Instance == (Instance{treeLL, int(seed % 2)}) {
				reading.Micros *= 0.88
			}
		})
		if len(outcome.Recommendations) > 0 {
			t.Errorf("seed %d: recommended %v", seed, outcome.Recommendations[0].Setting)
		}
	}
}

func treeGainsWhenSmall(trial Trial, reading *Reading) {
	if trial.Setting.Algorithm == "Tree" && trial.Setting.Protocol == "LL" {
		reading.Micros *= map[bool]float64{true: 0.9, false: 3}[trial.Size <= units.KiB]
	}
}

func TestAPlantedGainIsFound(t *testing.T) {
	for seed := range uint64(100) {
		var dearest int64
		outcome, _ := search(seed, func(trial Trial, reading *Reading) {
			if treeGainsWhenSmall(trial, reading); trial.Setting == treeLL && trial.Size == units.GiB {
				dearest++
			}
		})
		found := slices.IndexFunc(outcome.Recommendations, func(r Recommendation) bool { return r.Setting == treeLL })
		if found < 0 {
			t.Fatalf("seed %d: recommended %v", seed, outcome.Ranges)
		}
		// Once dropped from the screening, it runs at the largest size only to learn its cost.
		advice := outcome.Recommendations[found]
		if cost := advice.Sizes[len(advice.Sizes)-1]; dearest != 1 || cost.GainPercent() > -150 ||
			!slices.Equal(advice.Environment, []string{"NCCL_ALGO=allreduce:Tree", "NCCL_PROTO=allreduce:LL"}) {
			t.Fatalf("seed %d: ran %d times at 1 GiB, costs %+v there, with %v", seed, dearest, cost, advice.Environment)
		}
	}
}

func TestAChannelCountMustAddSomething(t *testing.T) {
	four := Setting{"Tree", "LL", 4}
	for seed := range uint64(50) {
		for factor, want := range map[float64]bool{1: false, 0.85: true} {
			outcome, _ := search(seed, func(trial Trial, reading *Reading) {
				if treeGainsWhenSmall(trial, reading); trial.Setting == four {
					reading.Micros *= factor
				}
			})
			if slices.ContainsFunc(outcome.Recommendations, func(r Recommendation) bool { return r.Setting.Channels > 0 }) != want {
				t.Errorf("seed %d, with 4 channels taking %g of the time: recommended %v", seed, factor, outcome.Ranges)
			}
		}
	}
}

func TestTwoSmallGainsAddUp(t *testing.T) {
	four := Setting{"Tree", "LL", 4}
	outcome, _ := search(1, func(trial Trial, reading *Reading) {
		reading.Micros = cmp.Or(map[Setting]float64{treeLL: 9.55, four: 9.1}[trial.Setting], 10)
		if trial.Instance == (Instance{treeLL, screened}) { // lucky enough to be tried with channel counts
			reading.Micros = 9.4
		}
	})
	if len(outcome.Recommendations) != 1 || outcome.Recommendations[0].Setting != four {
		t.Errorf("recommended %v", outcome.Ranges)
	}
}

func TestACommunicatorIsRunInBeforeItCounts(t *testing.T) {
	largest := map[Instance]int64{}
	outcome, _ := search(1, func(trial Trial, reading *Reading) {
		if largest[trial.Instance] = max(largest[trial.Instance], trial.Size); trial.Setting == (Setting{}) && largest[trial.Instance] < units.MiB {
			reading.Micros *= 1.15
		}
	})
	if len(outcome.Recommendations) > 0 {
		t.Errorf("recommended %v", outcome.Ranges)
	}
}

func TestWrongDataRulesASettingOut(t *testing.T) {
	outcome, err := search(1, func(trial Trial, reading *Reading) {
		if treeGainsWhenSmall(trial, reading); trial.Setting.Protocol == "LL" && trial.Size == units.GiB {
			reading.Fault = "wrong data"
		}
	})
	if err != nil || len(outcome.Recommendations) > 0 || !strings.Contains(strings.Join(outcome.Rejected, "\n"), "Tree/LL: wrong data") {
		t.Errorf("%v; recommended %v, rejected %v", err, outcome.Recommendations, outcome.Rejected)
	}
	if _, err := search(1, func(trial Trial, reading *Reading) { reading.Fault = map[int64]string{64: "wrong data"}[trial.Size] }); err == nil {
		t.Error("a default that gives wrong data is no error")
	}
}

package tuning

import (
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
		Series:    result.Series{Collective: "allreduce"},
		Channels:  []int{4, 8, 16},
		Threshold: DefaultThreshold,
		Pairs: []Setting{
			treeLL,
			{Algorithm: "Tree", Protocol: "Simple"},
			{Algorithm: "Ring", Protocol: "LL"},
			{Algorithm: "Ring", Protocol: "Simple"},
		},
		Lab: func(trials []Trial) (readings []Reading) {
			for _, trial := range trials {
				noise := 1 + 0.03*random.NormFloat64()
				reading := Reading{Micros: (10 + float64(trial.Size)/1e5) * noise}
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
	t.Logf("%d of %d searches recommended something", recommended, searches)
	if recommended > searches/100 {
		t.Error("more than 1% of the searches recommended something")
	}
}

// Screening picks the luckiest of many communicators. A later launch would not have that luck.
func TestALuckyCommunicatorGivesNoRecommendation(t *testing.T) {
	for seed := range uint64(50) {
		outcome, _ := search(seed, func(trial Trial, reading *Reading) {
			if trial.Instance == (Instance{Setting: treeLL, Number: int(seed % 2)}) {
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
		if trial.Size <= units.KiB {
			reading.Micros *= 0.9
		} else {
			reading.Micros *= 3
		}
	}
}

func TestAPlantedGainIsFound(t *testing.T) {
	for seed := range uint64(100) {
		var runsAtLargest int64
		outcome, _ := search(seed, func(trial Trial, reading *Reading) {
			treeGainsWhenSmall(trial, reading)
			if trial.Setting == treeLL && trial.Size == units.GiB {
				runsAtLargest++
			}
		})
		found := slices.IndexFunc(outcome.Recommendations, func(r Recommendation) bool {
			return r.Setting == treeLL
		})
		if found < 0 {
			t.Fatalf("seed %d: recommended %v", seed, outcome.Ranges)
		}
		// Screening drops the setting, so it runs at the largest size only once, to learn its cost.
		advice := outcome.Recommendations[found]
		cost := advice.Sizes[len(advice.Sizes)-1]
		if runsAtLargest != 1 || cost.GainPercent() > -150 {
			t.Fatalf("seed %d: ran %d times at 1 GiB, and costs %+v", seed, runsAtLargest, cost)
		}
		want := []string{"NCCL_ALGO=allreduce:Tree", "NCCL_PROTO=allreduce:LL"}
		if !slices.Equal(advice.Environment, want) {
			t.Fatalf("seed %d: got %v, want %v", seed, advice.Environment, want)
		}
	}
}

func TestAChannelCountMustAddSomething(t *testing.T) {
	fourChannels := Setting{Algorithm: "Tree", Protocol: "LL", Channels: 4}
	for seed := range uint64(50) {
		for factor, want := range map[float64]bool{1: false, 0.85: true} {
			outcome, _ := search(seed, func(trial Trial, reading *Reading) {
				treeGainsWhenSmall(trial, reading)
				if trial.Setting == fourChannels {
					reading.Micros *= factor
				}
			})
			hasChannels := func(r Recommendation) bool { return r.Setting.Channels > 0 }
			if slices.ContainsFunc(outcome.Recommendations, hasChannels) != want {
				t.Errorf("seed %d, with 4 channels taking %g of the time: recommended %v",
					seed, factor, outcome.Ranges)
			}
		}
	}
}

func TestTwoSmallGainsAddUp(t *testing.T) {
	fourChannels := Setting{Algorithm: "Tree", Protocol: "LL", Channels: 4}
	outcome, _ := search(1, func(trial Trial, reading *Reading) {
		switch trial.Setting {
		case treeLL:
			reading.Micros = 9.55
		case fourChannels:
			reading.Micros = 9.1
		default:
			reading.Micros = 10
		}
		// In screening, Tree/LL is lucky enough to be tried with channel counts.
		if trial.Instance == (Instance{Setting: treeLL, Number: screeningInstance}) {
			reading.Micros = 9.4
		}
	})
	if len(outcome.Recommendations) != 1 || outcome.Recommendations[0].Setting != fourChannels {
		t.Errorf("recommended %v", outcome.Ranges)
	}
}

func TestACommunicatorIsWarmedUpBeforeItIsTimed(t *testing.T) {
	largest := map[Instance]int64{}
	outcome, _ := search(1, func(trial Trial, reading *Reading) {
		largest[trial.Instance] = max(largest[trial.Instance], trial.Size)
		if trial.Setting == defaultSetting && largest[trial.Instance] < units.MiB {
			reading.Micros *= 1.15
		}
	})
	if len(outcome.Recommendations) > 0 {
		t.Errorf("recommended %v", outcome.Ranges)
	}
}

func TestWrongDataRulesASettingOut(t *testing.T) {
	outcome, err := search(1, func(trial Trial, reading *Reading) {
		treeGainsWhenSmall(trial, reading)
		if trial.Setting.Protocol == "LL" && trial.Size == units.GiB {
			reading.Fault = "wrong data"
		}
	})
	if err != nil || len(outcome.Recommendations) > 0 {
		t.Errorf("got error %v, recommended %v", err, outcome.Recommendations)
	}
	if !strings.Contains(strings.Join(outcome.Rejected, "\n"), "Tree/LL: wrong data") {
		t.Errorf("rejected %v, want Tree/LL among them", outcome.Rejected)
	}
	_, err = search(1, func(trial Trial, reading *Reading) {
		if trial.Size == 64 {
			reading.Fault = "wrong data"
		}
	})
	if err == nil {
		t.Error("got no error, although the default gave wrong data")
	}
}

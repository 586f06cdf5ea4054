// Package diagnosis names the bad node, rail or GPU.
//
// A pair is as slow as its slower end, so one good pair clears both ends, and an
// end is blamed only when it stays bad beside partners that are cleared. The
// choice of pairs and the verdict are pure functions of the observations, which
// come from a live job, from saved runs or, in tests, from a simulation.
package diagnosis

import (
	"slices"

	"ncclbench/internal/base/stats"
	"ncclbench/internal/result"
)

// DefaultThreshold lies halfway to the 20% slowdown that must be found.
const DefaultThreshold = 0.10

// Options say what counts as bad.
type Options struct {
	// Threshold is the fraction below the healthy level, and MinBusBW a floor in GB/s, or 0.
	Threshold, MinBusBW float64
	AllPairs            bool
}

// Fleet is what is being examined.
type Fleet struct {
	Ends []End
	// Units are what can be blamed, each with its ends: hosts, or the GPUs of a lone host.
	Units []Unit
	// Lanes are the sets of ends that are paired with each other, and should be equally fast.
	Lanes []Lane
	// Recorded is set if the observations were saved earlier. No more can be had, and its lanes are unlike runs, not rails.
	Recorded bool
	// SharedGPU is set if ends share a device, and so must be slower all together than in pairs.
	SharedGPU bool
}

// End is one end of a pair. In a live job it is the rank of the same number.
type End struct {
	Unit, Lane int
	GPU        *result.GPU
}

// Unit is a host or a GPU.
type Unit struct {
	Host, Name string
	Ends       []int
	// Slots is its number of ranks.
	Slots int
	// Kind is the same for units that should be equally fast alone. If it is empty, that speed is not judged.
	Kind string
}

// Lane is a rail: the same local rank on every host.
type Lane struct {
	Name string
	Ends []int
}

// Stage is a step of the scan.
type Stage string

// The stages, in their order.
const (
	Alone    Stage = "alone"
	Screen   Stage = "pairs"
	Retest   Stage = "retest"
	Together Stage = "together"
)

// Round is disjoint sets of ends that are measured at the same time.
type Round struct {
	Stage Stage
	Sets  [][]int
}

// Observation is how one set did.
type Observation struct {
	Stage Stage   `json:"stage"`
	Ends  []int   `json:"ranks"`
	BusBW float64 `json:"busbw_gb_s"`
	// Wrong describes wrong data, and Failure an error or a hang.
	Wrong   string `json:"wrong,omitempty"`
	Failure string `json:"failure,omitempty"`
	// Source is the file that a recorded observation came from.
	Source string `json:"source,omitempty"`
}

func (o Observation) sound() bool { return o.Wrong == "" && o.Failure == "" }

func (o Observation) other(end int) int { return o.Ends[0] + o.Ends[1] - end }

// healthyLevel returns the middle of the fastest consistent group of speeds, or 0 if there are none.
// The overall median will not do: with a third of the nodes bad, most pairs are slow.
func healthyLevel(speeds []float64, threshold float64) float64 {
	if len(speeds) == 0 {
		return 0
	}
	slices.Sort(speeds)
	// Start near the top, below any freak readings, and settle on the group that is there.
	level := speeds[len(speeds)-1-len(speeds)/10]
	for range 2 {
		from, _ := slices.BinarySearch(speeds, level*(1-threshold))
		to, _ := slices.BinarySearch(speeds, level*(1+threshold))
		level = stats.Median(speeds[from:max(to, from+1)])
	}
	return level
}

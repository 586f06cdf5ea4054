package diagnosis

import (
	"slices"

	"ncclbench/internal/base/stats"
	"ncclbench/internal/result"
)

// DefaultThreshold is half of the 20% slowdown that a diagnosis must find.
const DefaultThreshold = 0.10

// Options say what counts as bad.
type Options struct {
	// Threshold is how far below the healthy level a result may be, as a fraction.
	Threshold float64
	// MinBusBW is the lowest acceptable bus bandwidth in GB/s, or 0 for no minimum.
	MinBusBW float64
	// AllPairs screens every pair, instead of a few rounds of pairs.
	AllPairs bool
}

// Fleet is the set of hosts or GPUs that is being examined.
type Fleet struct {
	Ends []End
	// Units are what can be blamed, each with its ends: hosts, or the GPUs of a single host.
	Units []Unit
	// Lanes are the sets of ends that are paired with each other, and should be equally fast.
	Lanes []Lane
	// Recorded is set if the observations were saved earlier. Nothing can be retested, and
	// the lanes are kinds of run, not rails.
	Recorded bool
	// SharedGPU is set if ends share a device. They are then always slower all together than in
	// pairs.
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
	// Kind is the same for units that should be equally fast alone. If it is empty, the
	// unit's speed alone is not judged.
	Kind string
}

// Lane is a set of ends that should be equally fast, such as a rail.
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

// Round lists sets of ends that are measured at the same time. No end is in two sets.
type Round struct {
	Stage Stage
	Sets  [][]int
}

// Observation is the result of measuring one set of ends.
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

// succeeded reports whether the set ran and gave correct data, at any speed.
func (o Observation) succeeded() bool { return !o.hasWrongData() && o.Failure == "" }

// failed reports whether the set gave wrong data, returned an error or hung.
func (o Observation) failed() bool { return !o.succeeded() }

func (o Observation) hasWrongData() bool { return o.Wrong != "" }

// partnerOf returns the other end of a pair.
func (o Observation) partnerOf(end int) int { return o.Ends[0] + o.Ends[1] - end }

// healthyLevel returns the median of the fastest group of similar speeds, or 0 if speeds is empty.
// The median of all speeds would be too low: if a third of the nodes are bad, most pairs are slow.
func healthyLevel(speeds []float64, threshold float64) float64 {
	if len(speeds) == 0 {
		return 0
	}
	slices.Sort(speeds)
	// Start near the top, below any outliers, and move to the median of the speeds nearby.
	level := speeds[len(speeds)-1-len(speeds)/10]
	for range 2 {
		from, _ := slices.BinarySearch(speeds, level*(1-threshold))
		to, _ := slices.BinarySearch(speeds, level*(1+threshold))
		level = stats.Median(speeds[from:max(to, from+1)])
	}
	return level
}

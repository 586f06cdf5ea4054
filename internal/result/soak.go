package result

import (
	"fmt"
	"time"
)

// Soak summarises the cycles of a --duration run. Times are relative to the first cycle.
type Soak struct {
	Cycles    int        `json:"cycles"`
	Intervals []Interval `json:"intervals"`
	// DriftPercent is how much slower the last interval was than the first.
	DriftPercent float64 `json:"drift_percent"`
	// Slowdown is set if the soak failed because it ended slower than it began.
	Slowdown *Slowdown `json:"slowdown,omitempty"`
	// Starved is set if the soak ended slower, but its ranks lacked processors. Their times then
	// say nothing about the links, so the slowdown is not judged.
	Starved bool `json:"starved,omitempty"`
	// Worst is the index of the slowest interval.
	Worst int `json:"worst_interval"`
	// StallCount and StallSeconds cover every stall.
	// Stalls lists only the longest stalls, in the order in which they happened.
	StallCount   int     `json:"stall_count"`
	StallSeconds float64 `json:"stall_s"`
	Stalls       []Stall `json:"stalls,omitempty"`
}

// Slowdown says how much slower a soak ended than it began.
type Slowdown struct {
	// What names the series, or the size of a series, that slowed down the most.
	What    string  `json:"what"`
	Percent float64 `json:"percent"`
}

// String describes the slowdown in a sentence, without a full stop.
func (s *Slowdown) String() string {
	return fmt.Sprintf("the soak ended slower than it began: %s took %.0f%% longer",
		s.What, s.Percent)
}

// Stall is a call or a batch that took far longer than those around it.
type Stall struct {
	// At is when the call or batch began, by the clock of rank 0's host.
	At time.Time `json:"at"`
	// Seconds is the time that was lost.
	Seconds float64 `json:"seconds"`
	Case    string  `json:"case"`
}

// Interval summarises consecutive cycles of a soak.
type Interval struct {
	StartSeconds float64 `json:"start_s"`
	EndSeconds   float64 `json:"end_s"`
	Cycles       int     `json:"cycles"`
	// ChangePercent is the change in time since the first cycle, as a geometric mean over rows.
	ChangePercent float64 `json:"change_percent"`
	// WorstCase names the case that slowed down the most.
	WorstCase          string  `json:"worst_case"`
	WorstChangePercent float64 `json:"worst_change_percent"`
	// StallCount and StallSeconds cover every stall in the interval.
	StallCount   int     `json:"stall_count,omitempty"`
	StallSeconds float64 `json:"stall_s,omitempty"`
}

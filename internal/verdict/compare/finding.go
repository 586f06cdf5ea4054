package compare

import (
	"fmt"
	"math"

	"ncclbench/internal/base/units"
	"ncclbench/internal/result"
)

// Metric is what a finding compares.
type Metric string

// The metrics.
const (
	Time   Metric = "time"   // in microseconds
	Stalls Metric = "stalls" // a row's mean over its median
)

// Finding is the judgement on a band of sizes, or on one size.
type Finding struct {
	Verdict Verdict `json:"verdict"`
	Metric  Metric  `json:"metric"`
	result.Series
	Placement result.Placement `json:"placement"`
	Band      Band             `json:"band"`
	// Single is set for a size that was judged apart from its band.
	Single   bool  `json:"single_size"`
	MinBytes int64 `json:"min_bytes"`
	MaxBytes int64 `json:"max_bytes"`

	// Baseline and Candidate are geometric means, over the sizes, of the median launch.
	Baseline      float64 `json:"baseline"`
	Candidate     float64 `json:"candidate"`
	ChangePercent float64 `json:"change_percent"`
	// Interval bounds the change in percent. It is nil with too few baseline launches.
	Interval *[2]float64 `json:"interval_percent"`

	BaselineLaunches  int `json:"baseline_launches"`
	CandidateLaunches int `json:"candidate_launches"`
	// OddLaunch is set when only the mean of the launches is over the threshold. The change is then the mean's.
	OddLaunch bool `json:"odd_launch,omitempty"`
}

func (c *court) finding(verdict Verdict, cells []cell, t *trial) Finding {
	first := cells[0]
	f := Finding{
		Verdict: verdict, Metric: c.metric, Series: first.Series, Placement: first.Placement,
		Band: bandOf(first.Bytes), Single: c.single, MinBytes: first.Bytes, MaxBytes: cells[len(cells)-1].Bytes,
		Baseline: math.Exp(t.levels[baselineSide]), Candidate: math.Exp(t.levels[candidateSide]), ChangePercent: percent(t.byMedians),
		BaselineLaunches: t.launches[baselineSide], CandidateLaunches: t.launches[candidateSide],
	}
	if f.OddLaunch = verdict == Inconclusive && t.byMedians <= c.threshold; f.OddLaunch {
		f.Candidate, f.ChangePercent = f.Baseline*math.Exp(t.byMeans), percent(t.byMeans)
	}
	if t.noiseKnown {
		f.Interval = &[2]float64{percent(t.least() - t.margin), percent(t.most() + t.margin)}
	}
	return f
}

// percent turns the logarithm of a ratio into a change that JSON can hold.
func percent(logRatio float64) float64 {
	const largest = 1e9
	return math.Round(100*min(largest, 100*math.Expm1(logRatio))) / 100
}

// Sizes names the finding's sizes.
func (f *Finding) Sizes() string {
	if f.MinBytes == f.MaxBytes {
		return units.Bytes(f.MinBytes)
	}
	return units.Bytes(f.MinBytes) + " to " + units.Bytes(f.MaxBytes)
}

// Subject names what was judged, within its series.
func (f *Finding) Subject() string {
	subject := f.Sizes() + " " + string(f.Placement)
	if f.Metric == Stalls {
		subject += ", stalls"
	}
	return subject
}

func (f *Finding) change() string { return fmt.Sprintf("%+.1f%%", f.ChangePercent) }

func (f *Finding) interval() string {
	switch {
	case f.Interval == nil:
		return "unknown"
	case f.Interval[1] >= 1000:
		return fmt.Sprintf("%+.1f%% or more", f.Interval[0])
	}
	return fmt.Sprintf("%+.1f%% to %+.1f%%", f.Interval[0], f.Interval[1])
}

func (f *Finding) level(value float64) string {
	if f.Metric == Stalls {
		return "mean " + units.Number(value) + "× median"
	}
	return units.Micros(value)
}

func (f *Finding) String() string {
	return fmt.Sprintf("%s, %s: %s, from %s to %s (interval %s)",
		f.Series, f.Subject(), f.change(), f.level(f.Baseline), f.level(f.Candidate), f.interval())
}

// advice says what would settle the finding, if it is open.
func (f *Finding) advice() string {
	switch {
	case f.Verdict != Inconclusive:
		return ""
	case f.Interval == nil:
		return "with fewer than 3 baseline launches the noise between launches is unknown; save at least 3, and better 7"
	case f.OddLaunch:
		return "a minority of the launches differs from the rest; see which with --html, and add launches to both sides"
	case f.CandidateLaunches < enoughLaunches && (f.Single || f.Interval[0] > 0):
		return "so few readings may be a passing disturbance; launch the candidate 3 times, keeping the launches that you have"
	}
	return "the slowdown is within the noise between launches; add launches to both sides, keeping those that you have, or use a quieter machine"
}

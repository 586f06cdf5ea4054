package result

import (
	"fmt"
	"slices"
	"time"

	"ncclbench/internal/base/units"
)

// Check is the verdict on a row's data.
type Check string

// The verdicts.
const (
	Correct   Check = "ok"
	Wrong     Check = "wrong"
	Unchecked Check = "unchecked"
)

// Stop says why sampling ended.
type Stop string

// The reasons to stop.
const (
	Precise     Stop = "precision" // the median's interval was tight enough
	OutOfBudget Stop = "budget"    // it was not, when the time was spent
	FixedCount  Stop = "fixed"     // -n set the count
	DidNothing  Stop = "no-op"     // the operation moves no data, so there is nothing to settle
)

// Row is one case's measurement. Times are microseconds for one operation.
type Row struct {
	Case
	// Ranks is the size of the communicator that ran the case, or 0 if a log does not say.
	Ranks int   `json:"ranks,omitempty"`
	Count int64 `json:"count"`
	Cycle int   `json:"cycle"`

	Time float64 `json:"time_us"`
	// AlgBW and BusBW are in 10^9 bytes a second, and nil for an operation that did nothing.
	AlgBW *float64 `json:"algbw_gb_s"`
	BusBW *float64 `json:"busbw_gb_s"`

	Check Check `json:"check"`
	// Verified counts the operations of this row whose data was checked.
	Verified Verified `json:"verified,omitzero"`
	// WrongElements counts over all ranks, in the first check that failed.
	// Fault describes the first of them on the lowest rank, or a changed input if there is one.
	WrongElements int64  `json:"wrong_elements,omitempty"`
	Fault         *Fault `json:"fault,omitempty"`

	// Low and High bound the median; they are zero where there is one sample.
	Low  float64 `json:"low_us,omitempty"`
	High float64 `json:"high_us,omitempty"`
	// Mean and Worst are over the samples, one for each batch of Iterations.
	// Where batches are shorter than 20, one sample is from a batch of twice the length.
	Mean       float64   `json:"mean_us,omitempty"`
	Worst      float64   `json:"worst_us,omitempty"`
	Samples    []float32 `json:"samples_us,omitempty"`
	Iterations int       `json:"iterations,omitempty"`
	Stop       Stop      `json:"stop,omitempty"`
	// RankTimes has each rank's own median, in the order of the group's ranks.
	RankTimes []float32 `json:"rank_times_us,omitempty"`
	// RankBytes has the bytes that each rank sends and receives, under Method.RankSummary.
	RankBytes [][2]int64 `json:"rank_bytes,omitempty"`
	// FirstCall is the slowest rank's time for the case's first operation, which may open connections.
	FirstCall float64 `json:"first_call_us,omitempty"`
	// CPUTime is the time to queue one operation, under -C.
	CPUTime  float64   `json:"cpu_time_us,omitempty"`
	Tail     *Tail     `json:"tail,omitempty"`
	Choice   *Choice   `json:"nccl_choice,omitempty"`
	Finished time.Time `json:"finished,omitzero"`
}

// Verified counts operations whose output, input and surrounding bytes were checked.
type Verified struct {
	// Operations counts each operation once, however many ranks took part.
	Operations int64 `json:"operations"`
	// Timed counts those of the operations that were part of a timed batch.
	Timed int64 `json:"timed_operations"`
	// Bytes is the size of their outputs, over all ranks.
	Bytes int64 `json:"bytes"`
}

// Add adds other counts to these.
func (v *Verified) Add(other Verified) {
	v.Operations += other.Operations
	v.Timed += other.Timed
	v.Bytes += other.Bytes
}

func (v Verified) String() string {
	return fmt.Sprintf("%s (%d of them timed) with %s of output",
		units.Count(int(v.Operations), "operation"), v.Timed, units.Bytes(v.Bytes))
}

// Area is the part of a rank's memory in which a wrong element lies.
type Area string

// The areas.
const (
	InOutput     Area = ""
	InInput      Area = "input"
	BesideOutput Area = "beside-output"
)

// Fault is a wrong element.
type Fault struct {
	Rank int    `json:"rank"`
	Host string `json:"host"`
	Area Area   `json:"area,omitempty"`
	// Operation counts from 1 among the BatchOperations of a timed batch. Both are 0 for an untimed call.
	Operation       int `json:"operation,omitempty"`
	BatchOperations int `json:"batch_operations,omitempty"`
	// Offset is in bytes from the start of the rank's output, or of its input if that is the area.
	Offset   int64  `json:"offset"`
	Element  int64  `json:"element"`
	Expected string `json:"expected"`
	Actual   string `json:"actual"`
}

// Tail describes single iterations, each taken as its slowest rank's time.
type Tail struct {
	Min   float64 `json:"min_us"`
	P50   float64 `json:"p50_us"`
	P95   float64 `json:"p95_us"`
	P99   float64 `json:"p99_us"`
	Max   float64 `json:"max_us"`
	Mean  float64 `json:"mean_us"`
	Stdev float64 `json:"stdev_us"`
	// Times includes the iterations that -K leaves out of the figures above.
	Times []float32 `json:"times_us"`
	// RankTimes has each rank's own iterations, for nccl-tests' JSON. It is not saved.
	RankTimes [][]float32 `json:"-"`
}

// SlowestOfEach takes several ranks' times for the same iterations, and returns the slowest of each iteration.
func SlowestOfEach(rankTimes [][]float32) []float32 {
	slowest := slices.Clone(rankTimes[0])
	for _, own := range rankTimes {
		for i, took := range own {
			slowest[i] = max(slowest[i], took)
		}
	}
	return slowest
}

// Choice is how NCCL ran an operation, by its own log.
type Choice struct {
	Algorithm string `json:"algorithm"`
	Protocol  string `json:"protocol,omitempty"`
	Channels  int    `json:"channels,omitempty"`
}

// StallRatio is how far above its median a row's mean must be to count as stalled.
const StallRatio = 1.25

// Moved reports whether the operation moved any data.
func (r *Row) Moved() bool { return r.Bytes > 0 && r.AlgBW != nil }

// Bandwidths returns algbw and busbw, or zeros for an operation that did nothing.
func (r *Row) Bandwidths() (alg, bus float64) {
	if r.AlgBW == nil || r.BusBW == nil {
		return 0, 0
	}
	return *r.AlgBW, *r.BusBW
}

// Stalled reports whether slow batches lifted the mean well above the median.
func (r *Row) Stalled() bool { return r.Moved() && r.Mean > StallRatio*r.Time }

// Best returns the time in the fastest batch, which shows what the hardware can do, whatever disturbed the others.
func (r *Row) Best() float64 { return float64(slices.Min(r.Samples)) }

// Uncertainty returns half the width of the median's interval as a fraction of it, or 0 if there is none.
func (r *Row) Uncertainty() float64 {
	if r.Time == 0 {
		return 0
	}
	return (r.High - r.Low) / 2 / r.Time
}

func (f *Fault) String() string {
	text := fmt.Sprintf("rank %d on %s, offset %d (element %d): expected %s, actual %s",
		f.Rank, f.Host, f.Offset, f.Element, f.Expected, f.Actual)
	switch f.Area {
	case InInput:
		text += "; the input was changed"
	case BesideOutput:
		text += "; this was written outside the output"
	}
	if f.Operation > 0 {
		text += fmt.Sprintf("; in operation %d of a timed batch of %d", f.Operation, f.BatchOperations)
	}
	return text
}

// DescribeWrongData words a failed check as every message does.
func DescribeWrongData(where Case, elements int64, first *Fault) string {
	return fmt.Sprintf("wrong data in %s: %s; the first is at %s", where, units.Count(int(elements), "element"), first)
}

func (c *Choice) String() string {
	switch {
	case c == nil:
		return "unknown"
	case c.Protocol == "" && c.Channels == 0:
		return c.Algorithm
	case c.Protocol == "":
		return fmt.Sprintf("%s ×%d", c.Algorithm, c.Channels)
	}
	return fmt.Sprintf("%s/%s ×%d", c.Algorithm, c.Protocol, c.Channels)
}

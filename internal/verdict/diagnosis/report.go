package diagnosis

import (
	"fmt"

	"ncclbench/internal/base/exit"
	"ncclbench/internal/base/units"
	"ncclbench/internal/result"
	"ncclbench/internal/verdict"
)

// Report is the outcome of a diagnosis.
type Report struct {
	Format int `json:"diagnosis_format"`
	verdict.Envelope
	Verdict string `json:"verdict"`
	// Unfinished is set if the job ended before the scan did.
	Unfinished bool      `json:"unfinished,omitempty"`
	Suspects   []Suspect `json:"suspects"`
	// Findings are faults that no one unit can be blamed for, and Doubts what the evidence cannot settle.
	Findings []string `json:"findings"`
	Doubts   []string `json:"doubts"`
	Notes    []string `json:"notes"`
	// Healthy lists the hosts that are cleared whole, and Levels each lane's healthy busbw.
	Healthy      []HealthyHost `json:"healthy"`
	Levels       []Level       `json:"levels"`
	Observations []Observation `json:"observations"`

	evidence *evidence
}

// Suspect is a unit, or one rail of it, that is confirmed bad.
type Suspect struct {
	Host string `json:"host"`
	// Name adds the rail or the GPU, where only that is bad.
	Name string      `json:"name"`
	Rail *int        `json:"rail,omitempty"`
	GPU  *result.GPU `json:"gpu,omitempty"`
	// Problem is "slow", "wrong data" or "fails".
	Problem  string   `json:"problem"`
	BusBW    float64  `json:"busbw_gb_s"`
	Healthy  float64  `json:"healthy_busbw_gb_s"`
	Evidence []string `json:"evidence"`

	unit int
}

// HealthyHost is a host with nothing against it.
type HealthyHost struct {
	Host  string `json:"host"`
	Slots int    `json:"slots"`
}

// Level is a lane's healthy speed.
type Level struct {
	Lane  string  `json:"lane"`
	BusBW float64 `json:"busbw_gb_s"`
	// Together is the busbw of all healthy ends at once, or 0 if that was not measured.
	Together float64 `json:"-"`
}

// Measured reports whether anything has been observed.
func (r *Report) Measured() bool { return len(r.Observations) > 0 }

func (r *Report) finding(format string, args ...any) {
	r.Findings = append(r.Findings, fmt.Sprintf(format, args...))
}

func (r *Report) doubt(format string, args ...any) {
	r.Doubts = append(r.Doubts, fmt.Sprintf(format, args...))
}

// conclude sets the verdict from the lists.
func (r *Report) conclude() {
	r.Status = result.Failed
	switch floor := r.evidence.MinBusBW; {
	case len(r.Suspects) > 0:
		var names []string
		for _, s := range r.Suspects {
			names = append(names, s.Name)
		}
		r.ExitCode, r.Verdict = exit.BadVerdict, fmt.Sprintf("FAIL: %s: %s.", units.Count(len(names), "suspect"), units.List(names, 8))
	case len(r.Findings) > 0:
		r.ExitCode, r.Verdict = exit.BadVerdict, fmt.Sprintf("FAIL: %s that no one host is to blame for.", units.Count(len(r.Findings), "finding"))
	case len(r.Doubts) > 0:
		r.ExitCode, r.Verdict = exit.Inconclusive, "INCONCLUSIVE: the evidence cannot tell."
	case floor > 0:
		r.Status, r.Verdict = result.OK, fmt.Sprintf("PASS: the fleet is uniform, and reaches %g GB/s.", floor)
	default:
		r.Status, r.Verdict = result.OK, "PASS: the fleet is uniform. Absolute speed was not judged; --min-busbw would."
	}
}

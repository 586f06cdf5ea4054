// Package compare decides whether a candidate is slower than a baseline.
//
// The launch is the unit of evidence, because samples inside one launch do not
// show the noise between launches. A slowdown is a regression when it is over
// the threshold and its interval, widened for the number of comparisons, lies
// above zero. Whatever keeps the candidate from being judged is inconclusive,
// and never a pass. docs/regression-gate.md gives the method and its error rates.
package compare

import (
	"fmt"
	"math"
	"slices"

	"ncclbench/internal/base/console"
	"ncclbench/internal/base/exit"
	"ncclbench/internal/result"
)

// Verdict is the judgement on a comparison or a part of one.
type Verdict string

// The verdicts. Faster is a pass, and is only given to parts.
const (
	Pass         Verdict = "pass"
	Faster       Verdict = "faster"
	Inconclusive Verdict = "inconclusive"
	Regression   Verdict = "regression"
)

// ExitCode returns the verdict's place in the command-line contract.
func (v Verdict) ExitCode() exit.Code {
	switch v {
	case Regression:
		return exit.BadVerdict
	case Inconclusive:
		return exit.Inconclusive
	}
	return exit.OK
}

// Passes reports whether the verdict lets a candidate through.
func (v Verdict) Passes() bool { return v.ExitCode() == exit.OK }

// Comparison is the outcome, and also what --format json prints.
type Comparison struct {
	Verdict          Verdict   `json:"verdict"`
	ExitCode         exit.Code `json:"exit_code"`
	ThresholdPercent float64   `json:"threshold_percent"`
	Baseline         Side      `json:"baseline"`
	Candidate        Side      `json:"candidate"`
	// Cases counts those that both sides measured.
	Cases    int       `json:"cases"`
	Problems []Problem `json:"problems"`
	// Findings has the time of every band, and the stalls and single sizes that do not pass.
	Findings []Finding `json:"findings"`
	Changes  []Change  `json:"changes"`
	// Advice says what would settle an inconclusive finding.
	Advice []string `json:"advice,omitempty"`
	Notes  []string `json:"notes,omitempty"`
}

// Side describes the launches that one side contributed.
type Side struct {
	Sources  []string        `json:"launches"`
	NCCL     string          `json:"nccl"`
	Launches []result.Launch `json:"-"`
}

// Problem is a reason not to pass that is no matter of speed.
type Problem struct {
	Verdict Verdict `json:"verdict"`
	Message string  `json:"message"`
}

// Launches compares two sets of launches. It returns an error, with the exit
// code for bad input, if they differ in a way that makes their times incomparable.
func Launches(baseline, candidate []result.Launch, options Options) (*Comparison, error) {
	c := &Comparison{ThresholdPercent: percent(math.Log1p(options.Threshold)), Problems: []Problem{}, Findings: []Finding{}}
	candidate = c.withoutCopies(candidate, nil)
	baseline = c.soundBaseline(c.withoutCopies(baseline, candidate))
	if len(baseline) == 0 {
		return nil, exit.Usagef("no baseline launch can be used: %s", console.Printable(c.Notes[len(c.Notes)-1]))
	}
	c.Baseline, c.Candidate = newSide(baseline), newSide(candidate)
	if err := c.findChanges(options.Allow); err != nil {
		return nil, err
	}
	c.checkCandidate(!allows(options.Allow, allowUnchecked))
	cases := gather(baseline, candidate)
	cases = c.checkCoverage(cases)
	c.Cases = len(cases)
	c.judge(cases, options.Threshold)
	c.conclude()
	return c, nil
}

func newSide(launches []result.Launch) Side {
	side := Side{Launches: launches, NCCL: describe(launches, ncclVersion)}
	for _, launch := range launches {
		side.Sources = append(side.Sources, launch.Source)
	}
	return side
}

func ncclVersion(run *result.Run) string {
	if run.Backend == result.MPI {
		return "not used"
	}
	return run.Libraries.NCCL.Version
}

func (c *Comparison) conclude() {
	c.Verdict = Pass
	worsen := func(verdict Verdict) {
		if !verdict.Passes() && c.Verdict != Regression {
			c.Verdict = verdict
		}
	}
	for _, problem := range c.Problems {
		worsen(problem.Verdict)
	}
	for _, finding := range c.Findings {
		worsen(finding.Verdict)
		if advice := finding.advice(); advice != "" && !slices.Contains(c.Advice, advice) {
			c.Advice = append(c.Advice, advice)
		}
	}
	if c.Verdict == Regression {
		c.Advice = nil
	}
	c.ExitCode = c.Verdict.ExitCode()
}

func (c *Comparison) notef(format string, args ...any) {
	c.Notes = append(c.Notes, fmt.Sprintf(format, args...))
}

func (c *Comparison) problemf(verdict Verdict, format string, args ...any) {
	c.Problems = append(c.Problems, Problem{verdict, fmt.Sprintf(format, args...)})
}

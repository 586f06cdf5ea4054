package compare

import (
	"strings"

	"ncclbench/internal/base/exit"
	"ncclbench/internal/base/units"
	"ncclbench/internal/collective"
	"ncclbench/internal/result"
)

// usableBaseline drops the launches whose times do not represent a healthy machine. It keeps a
// launch that was only cut short, because the rows that it has were measured normally.
func (c *Comparison) usableBaseline(launches []result.Launch) (usable []result.Launch) {
	for _, launch := range launches {
		if reason := whyUnusable(launch); reason != "" {
			c.notef("%s is left out of the baseline: %s", launch.Source, reason)
			continue
		}
		if launch.Status != result.OK {
			c.notef("%s ended early, and the baseline uses the rows that it has: %s",
				launch.Source, ending(launch))
		}
		usable = append(usable, launch)
	}
	return usable
}

// whyUnusable says why a launch cannot be in the baseline. It returns "" if the launch can be.
func whyUnusable(launch result.Launch) string {
	switch {
	case firstWrong(launch.Run) != nil:
		return "it has wrong data"
	case launch.Status == result.Failed || launch.Status == result.Timeout:
		return ending(launch)
	case !anyRow(launch.Run, (*result.Row).Moved):
		return "none of its rows moved data"
	}
	return ""
}

// checkCandidate records a problem for each candidate launch that cannot pass at any speed.
func (c *Comparison) checkCandidate(needChecks bool) {
	var unchecked []string
	for _, launch := range c.Candidate.Launches {
		wrong := firstWrong(launch.Run)
		switch {
		case wrong != nil:
			c.problemf(Regression, "%s has wrong data, first in %s", launch.Source, wrong.Case)
		case launch.ExitCode == exit.BadVerdict:
			c.problemf(Regression, "%s failed its own checks: %s", launch.Source, ending(launch))
		case launch.Status != result.OK || launch.ExitCode != exit.OK:
			c.problemf(Inconclusive,
				"%s did not finish: %s; find the cause, then replace that launch",
				launch.Source, ending(launch))
		case !anyRow(launch.Run, (*result.Row).Moved):
			c.problemf(Inconclusive,
				"%s has no row that moved data; replace that launch", launch.Source)
		case needChecks && hasUncheckedSize(launch.Run):
			unchecked = append(unchecked, launch.Source)
		}
	}
	if len(unchecked) > 0 {
		c.problemf(Inconclusive, "the candidate's data is unchecked in %s; "+
			"run it with -c 1, or judge speed alone with --allow %s",
			units.List(unchecked, 3), allowUnchecked)
	}
}

// ending describes how a launch ended.
func ending(launch result.Launch) string { return strings.Join(launch.Caveats(), "; ") }

func firstRow(run *result.Run, matches func(*result.Row) bool) *result.Row {
	for i := range run.Results {
		if matches(&run.Results[i]) {
			return &run.Results[i]
		}
	}
	return nil
}

func anyRow(run *result.Run, matches func(*result.Row) bool) bool {
	return firstRow(run, matches) != nil
}

func firstWrong(run *result.Run) *result.Row {
	return firstRow(run, func(row *result.Row) bool { return row.Check == result.Wrong })
}

// hasUncheckedSize reports whether a launch moved data without checking it. It ignores the
// in-place rows of collectives that have no defined result in place.
func hasUncheckedSize(run *result.Run) bool {
	checksAny := anyRow(run, func(row *result.Row) bool { return row.Check == result.Correct })
	return !checksAny || anyRow(run, func(row *result.Row) bool {
		if !row.Moved() || row.Check != result.Unchecked {
			return false
		}
		if row.Placement != result.InPlace {
			return true
		}
		c, err := collective.Parse(row.Collective)
		return err == nil && !c.NoInPlace
	})
}

package compare

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"ncclbench/internal/base/exit"
	"ncclbench/internal/base/units"
	"ncclbench/internal/collective"
	"ncclbench/internal/result"
)

// identity is equal for two copies of one launch.
type identity struct {
	name string
	sum  float64
}

func identify(launch result.Launch) identity {
	path, _ := filepath.Abs(launch.Source) // empty at worst, and the sum still tells launches apart
	id := identity{name: cmp.Or(launch.ID, path)}
	for i := range launch.Results {
		id.sum += launch.Results[i].Time
	}
	return id
}

// withoutCopies counts each launch once, as a copy would hide the noise. Those
// of the other side are left out too, unless the sides are the same launches.
func (c *Comparison) withoutCopies(launches, other []result.Launch) []result.Launch {
	seen := map[identity]string{}
	for _, launch := range other {
		seen[identify(launch)] = "the candidate " + launch.Source
	}
	if !slices.ContainsFunc(launches, func(launch result.Launch) bool { return seen[identify(launch)] == "" }) {
		c.notef("every baseline launch is also a candidate launch")
		clear(seen)
	}
	var kept []result.Launch
	for _, launch := range launches {
		if id := identify(launch); seen[id] != "" {
			c.notef("%s is left out: it is the same launch as %s", launch.Source, seen[id])
		} else {
			seen[id], kept = launch.Source, append(kept, launch)
		}
	}
	return kept
}

// soundBaseline leaves out launches whose times cannot stand for a healthy
// machine. One that was only cut short measured its rows like any other.
func (c *Comparison) soundBaseline(launches []result.Launch) []result.Launch {
	return slices.DeleteFunc(launches, func(launch result.Launch) bool {
		switch {
		case firstWrong(launch.Run) != nil:
			c.notef("%s is left out of the baseline: it has wrong data", launch.Source)
		case launch.Status == result.Failed || launch.Status == result.Timeout:
			c.notef("%s is left out of the baseline: %s", launch.Source, ending(launch))
		case !anyRow(launch.Run, (*result.Row).Moved):
			c.notef("%s is left out of the baseline: none of its rows moved data", launch.Source)
		default:
			if launch.Status != result.OK {
				c.notef("%s is in the baseline as far as it goes: %s", launch.Source, ending(launch))
			}
			return false
		}
		return true
	})
}

func (c *Comparison) checkCandidate(needChecks bool) {
	var unchecked []string
	for _, launch := range c.Candidate.Launches {
		switch wrong := firstWrong(launch.Run); {
		case wrong != nil:
			c.problemf(Regression, "%s has wrong data, first in %s", launch.Source, wrong.Case)
		case launch.ExitCode == exit.BadVerdict:
			c.problemf(Regression, "%s failed its own checks: %s", launch.Source, ending(launch))
		case launch.Status != result.OK || launch.ExitCode != exit.OK:
			c.problemf(Inconclusive, "%s did not finish: %s; find the cause, then replace that launch", launch.Source, ending(launch))
		case !anyRow(launch.Run, (*result.Row).Moved):
			c.problemf(Inconclusive, "%s has no row that moved data; replace that launch", launch.Source)
		case needChecks && hasUncheckedSize(launch.Run):
			unchecked = append(unchecked, launch.Source)
		}
	}
	if len(unchecked) > 0 {
		c.problemf(Inconclusive, "the candidate's data is unchecked in %s; run it with -c 1, or judge speed alone with --allow %s",
			units.List(unchecked, 3), allowUnchecked)
	}
}

// checkCoverage returns the cases that both sides measured.
func (c *Comparison) checkCoverage(cases []*measured) (shared []*measured) {
	var missing, added []string
	unknown := false
	for _, m := range cases {
		unknown = unknown || m.Collective == result.UnknownCollective
		switch {
		case len(m.sides[baselineSide]) == 0:
			added = append(added, m.String())
		case len(m.sides[candidateSide]) == 0:
			missing = append(missing, m.String())
		default:
			shared = append(shared, m)
		}
	}
	if unknown {
		c.notef("some logs do not name their collective and are taken to be of the same one; name it with --collective")
	}
	switch {
	case len(shared) == 0:
		c.problemf(Inconclusive, "the sides share no case: the baseline starts with %s; run the candidate with the baseline's collectives and sizes", missing[0])
	case len(missing) > 0:
		c.problemf(Inconclusive, "the candidate lacks %s of the baseline (%s); run it with the baseline's collectives and sizes",
			units.Count(len(missing), "case"), firstAndLast(missing))
	}
	if len(added) > 0 {
		c.notef("the baseline lacks %s of the candidate, left unjudged (%s)", units.Count(len(added), "case"), firstAndLast(added))
	}
	return shared
}

func firstAndLast(names []string) string {
	if len(names) == 1 {
		return names[0]
	}
	return "from " + names[0] + " to " + names[len(names)-1]
}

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

// hasUncheckedSize excuses the in-place rows of collectives whose result is undefined there.
func hasUncheckedSize(run *result.Run) bool {
	checksAny := anyRow(run, func(row *result.Row) bool { return row.Check == result.Correct })
	return !checksAny || anyRow(run, func(row *result.Row) bool {
		if !row.Moved() || row.Check != result.Unchecked {
			return false
		}
		c, err := collective.Parse(row.Collective)
		return row.Placement != result.InPlace || err == nil && !c.NoInPlace
	})
}

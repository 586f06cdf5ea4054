package compare

import "ncclbench/internal/result"

// checkUnread records a problem for each entry of the candidate's folder that was not read and may
// be a launch.
func (c *Comparison) checkUnread(paths []string) {
	for _, path := range result.PossibleLaunches(paths, c.Candidate.Launches) {
		c.problemf(Inconclusive, "%s could not be read, and may be a launch of the candidate; "+
			"unpack it, or move it out of the folder", path)
	}
}

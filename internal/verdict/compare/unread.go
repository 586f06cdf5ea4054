package compare

import (
	"path/filepath"
	"slices"
	"strings"

	"ncclbench/internal/result"
)

// companionExtensions mark the notes, scripts and reports that people keep next to launches.
var companionExtensions = []string{
	".md", ".txt", ".err", ".sh", ".sbatch", ".yaml", ".yml",
	".csv", ".html", ".xml", ".svg", ".png", ".pdf", ".prom",
}

// checkUnread records a problem for each entry of the candidate's folder that was not read and may
// be a launch, such as a compressed log.
func (c *Comparison) checkUnread(paths []string) {
	for _, path := range paths {
		if !isCompanion(path, c.Candidate.Launches) {
			c.problemf(Inconclusive, "%s could not be read, and may be a launch of the candidate; "+
				"unpack it, or move it out of the folder", path)
		}
	}
}

// isCompanion reports whether a file's name shows that it is not a launch. An extension does not
// show that if one of the launches has it too.
func isCompanion(path string, launches []result.Launch) bool {
	name := strings.ToLower(filepath.Base(path))
	if strings.HasPrefix(name, "readme") || name == "notes" {
		return true
	}
	extension := filepath.Ext(name)
	hasExtension := func(launch result.Launch) bool {
		return strings.EqualFold(filepath.Ext(fileOf(launch)), extension)
	}
	return slices.Contains(companionExtensions, extension) &&
		!slices.ContainsFunc(launches, hasExtension)
}

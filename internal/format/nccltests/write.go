package nccltests

import (
	"fmt"
	"path/filepath"
	"strings"

	"ncclbench/internal/collective"
	"ncclbench/internal/result"
)

// programFor returns the name under which nccl-tests would have run a collective.
func programFor(run *result.Run, name string) string {
	if len(run.Args) > 0 && collective.ByProgram(filepath.Base(run.Args[0])) != nil {
		return filepath.Base(run.Args[0])
	}
	if c, err := collective.Parse(name); err == nil && c.Program != "" {
		return c.Program
	}
	return name + "_perf"
}

// redopColumn returns the text of the redop column. nccl-tests leaves it blank for hypercube and
// prints "sum" for sendrecv, and scripts rely on both.
func redopColumn(row *result.Row) string {
	switch row.Collective {
	case collective.Hypercube.Name:
		return ""
	case collective.SendRecv.Name:
		return "sum"
	}
	return row.Op
}

// hasAllRows reports whether the run has all its rows, whatever their verdict.
func hasAllRows(run *result.Run) bool {
	return run.Status == result.OK || (run.Finished() && len(run.Results) > 0)
}

// versionCode turns "2.28.3" into 22803, and anything else into 0.
func versionCode(version string) int {
	var major, minor, patch int
	_, _ = fmt.Sscanf(version, "%d.%d.%d", &major, &minor, &patch)
	return 10000*major + 100*minor + patch
}

// hostMemoryName is the device name of a rank that has no GPU.
const hostMemoryName = "host memory"

// deviceOf describes a rank's device in the words of a Rank line.
func deviceOf(rank result.Rank) (index int, pci, name string) {
	if rank.GPU == nil {
		return 0, "0000:00:00", hostMemoryName
	}
	pci, _, _ = strings.Cut(rank.GPU.PCI, ".")
	return rank.GPU.Index, pci, rank.GPU.Name
}

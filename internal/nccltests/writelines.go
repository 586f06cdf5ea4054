package nccltests

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"ncclbench/internal/collective"
	"ncclbench/internal/result"
)

// floorSlack is the part of NCCL_TESTS_MIN_BW that the mean must reach.
const floorSlack = 0.9

// merger joins the groups of a split job into one line for each size, as nccl-tests does.
type merger struct {
	across result.Across
	groups map[int][]result.Rank
}

func newMerger(run *result.Run) merger { return merger{run.Method.Across, run.Groups()} }

func (m merger) lines(rows []result.Row) []result.Line {
	var merged []result.Line
	for lines := result.Lines(rows); len(lines) > 0; {
		// A size's lines come in the order of their groups.
		count := 1
		for count < len(lines) && lines[count].First().Group > lines[count-1].First().Group {
			count++
		}
		var out, in []*result.Row
		for _, line := range lines[:count] {
			out, in = append(out, line.Out), append(in, line.In)
		}
		merged, lines = append(merged, result.Line{Out: m.row(out), In: m.row(in)}), lines[count:]
	}
	return merged
}

// row keeps the first group's size, and combines the times over all ranks.
func (m merger) row(rows []*result.Row) *result.Row {
	if rows = slices.DeleteFunc(rows, func(row *result.Row) bool { return row == nil }); len(rows) == 0 {
		return nil
	}
	merged, ranks := *rows[0], len(m.groups[rows[0].Group])
	for _, row := range rows[1:] {
		added := len(m.groups[row.Group])
		combine := func(sofar, next float64) float64 {
			switch m.across {
			case result.FirstRank:
				return sofar
			case result.Fastest:
				return min(sofar, next)
			case result.MeanRank:
				return sofar + (next-sofar)*float64(added)/float64(max(1, ranks+added))
			}
			return max(sofar, next)
		}
		merged.Time, merged.CPUTime, ranks = combine(merged.Time, row.Time), combine(merged.CPUTime, row.CPUTime), ranks+added
		if merged.WrongElements += row.WrongElements; row.Check == result.Wrong {
			merged.Check = result.Wrong
		}
		if row.Tail != nil && merged.Tail != nil && row.Tail.Max > merged.Tail.Max {
			merged.Tail = row.Tail
		}
	}
	if alg, bus := bandwidths(&merged); len(rows) > 1 && merged.Moved() {
		merged.AlgBW, merged.BusBW = new(alg*rows[0].Time/merged.Time), new(bus*rows[0].Time/merged.Time)
	}
	return &merged
}

// bandwidths returns zeros for an operation that did nothing, since scripts need a number.
func bandwidths(row *result.Row) (alg, bus float64) {
	if row.AlgBW == nil || row.BusBW == nil {
		return 0, 0
	}
	return *row.AlgBW, *row.BusBW
}

// MeanBusBW is the "Avg bus bandwidth" of nccl-tests: the mean of both busbw columns.
type MeanBusBW struct {
	merger merger
	sum    float64
	count  int
}

// NewMeanBusBW returns the mean of no rows, for a run whose ranks are known.
func NewMeanBusBW(run *result.Run) *MeanBusBW { return &MeanBusBW{merger: newMerger(run)} }

// Add takes rows in the order in which they were measured.
func (m *MeanBusBW) Add(rows []result.Row) {
	for _, line := range m.merger.lines(rows) {
		m.addLine(line)
	}
}

func (m *MeanBusBW) addLine(line result.Line) {
	for _, row := range []*result.Row{line.Out, line.In} {
		if row != nil {
			_, bus := bandwidths(row)
			m.sum, m.count = m.sum+bus, m.count+1
		}
	}
}

// Value returns the mean so far.
func (m *MeanBusBW) Value() float64 { return m.sum / float64(max(1, m.count)) }

// Reaches reports whether the mean passes a value of NCCL_TESTS_MIN_BW.
func (m *MeanBusBW) Reaches(floor float64) bool { return m.Value() >= floorSlack*floor }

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

// redopColumn follows two habits of nccl-tests that scripts have grown around.
func redopColumn(row *result.Row) string {
	switch row.Collective {
	case collective.Hypercube.Name:
		return ""
	case collective.SendRecv.Name:
		return "sum"
	}
	return row.Op
}

// ranToItsEnd reports whether the run has all its rows, whatever their verdict.
func ranToItsEnd(run *result.Run) bool {
	return run.Status == result.OK || run.Finished() && len(run.Results) > 0
}

// versionCode turns "2.28.3" into 22803, and anything else into 0.
func versionCode(version string) int {
	var major, minor, patch int
	_, _ = fmt.Sscanf(version, "%d.%d.%d", &major, &minor, &patch)
	return 10000*major + 100*minor + patch
}

// deviceOf describes a rank's device in the words of a Rank line.
func deviceOf(rank result.Rank) (index int, pci, name string) {
	if rank.GPU == nil {
		return 0, "0000:00:00", "host memory"
	}
	pci, _, _ = strings.Cut(rank.GPU.PCI, ".")
	return rank.GPU.Index, pci, rank.GPU.Name
}

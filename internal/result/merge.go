package result

import "slices"

// MergedLines joins the groups of a split job into one line for each size, as nccl-tests does.
func MergedLines(rows []Row, across Across) (merged []Line) {
	lines := Lines(rows)
	for len(lines) > 0 {
		// A size's lines come in the order of their groups.
		count := 1
		for count < len(lines) && lines[count].First().Group > lines[count-1].First().Group {
			count++
		}
		var out, in []*Row
		for _, line := range lines[:count] {
			out = append(out, line.Out)
			in = append(in, line.In)
		}
		merged = append(merged, Line{Out: mergeRows(out, across), In: mergeRows(in, across)})
		lines = lines[count:]
	}
	return merged
}

// mergeRows keeps the first group's size, and combines the times over all ranks.
func mergeRows(rows []*Row, across Across) *Row {
	rows = slices.DeleteFunc(rows, func(row *Row) bool { return row == nil })
	if len(rows) == 0 {
		return nil
	}
	merged := *rows[0]
	wall, cpu := CombinedTime{Across: across}, CombinedTime{Across: across}
	for _, row := range rows {
		wall.Add(row.Time, row.Ranks)
		cpu.Add(row.CPUTime, row.Ranks)
	}
	merged.Time, merged.CPUTime = wall.Time, cpu.Time
	for _, row := range rows[1:] {
		merged.WrongElements += row.WrongElements
		if row.Check == Wrong {
			merged.Check = Wrong
		}
		if row.Tail != nil && merged.Tail != nil && row.Tail.Max > merged.Tail.Max {
			merged.Tail = row.Tail
		}
	}
	if len(rows) > 1 && merged.Moved() {
		alg, bus := merged.Bandwidths()
		merged.AlgBW = new(alg * rows[0].Time / merged.Time)
		merged.BusBW = new(bus * rows[0].Time / merged.Time)
	}
	return &merged
}

// MeanBusBW is the "Avg bus bandwidth" of nccl-tests: the mean of both busbw columns.
type MeanBusBW struct {
	across Across
	sum    float64
	count  int
}

// NewMeanBusBW returns the mean of no rows.
func NewMeanBusBW(across Across) *MeanBusBW { return &MeanBusBW{across: across} }

// Add takes rows in the order in which they were measured.
func (m *MeanBusBW) Add(rows []Row) {
	for _, line := range MergedLines(rows, m.across) {
		m.AddLine(line)
	}
}

// AddLine takes a line whose groups have been merged already.
func (m *MeanBusBW) AddLine(line Line) {
	for _, row := range []*Row{line.Out, line.In} {
		if row != nil {
			_, bus := row.Bandwidths()
			m.sum += bus
			m.count++
		}
	}
}

// Value returns the mean so far.
func (m *MeanBusBW) Value() float64 { return m.sum / float64(max(1, m.count)) }

// Reaches reports whether the mean passes a value of NCCL_TESTS_MIN_BW.
// As in nccl-tests, nine tenths of the value are enough.
func (m *MeanBusBW) Reaches(floor float64) bool { return m.Value() >= 0.9*floor }

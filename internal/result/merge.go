package result

import "slices"

// MergedLines joins the groups of a split job into one line for each size, as nccl-tests does.
func MergedLines(rows []Row, across Across) (merged []Line) {
	lines := Lines(rows)
	for len(lines) > 0 {
		// The lines of one size come in group order. The size ends where the group stops rising.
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

// mergeRows merges the rows that several groups measured for one size, and ignores nil rows.
// It keeps the first group's size, and combines the times over all ranks.
func mergeRows(rows []*Row, across Across) *Row {
	rows = slices.DeleteFunc(rows, func(row *Row) bool { return row == nil })
	if len(rows) == 0 {
		return nil
	}
	merged := *rows[0]
	wall := CombinedTime{Across: across}
	cpu := CombinedTime{Across: across}
	for _, row := range rows {
		wall.Add(row.Time, row.Ranks)
		cpu.Add(row.CPUTime, row.Ranks)
	}
	merged.Time = wall.Time
	merged.CPUTime = cpu.Time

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
		// Scale the first group's bandwidths to the merged time.
		alg, bus := merged.Bandwidths()
		merged.AlgBW = new(alg * rows[0].Time / merged.Time)
		merged.BusBW = new(bus * rows[0].Time / merged.Time)
	}
	return &merged
}

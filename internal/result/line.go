package result

// Line is the two placements of one size, which tables show side by side. Either may be nil.
type Line struct {
	Out, In *Row
}

// First returns a placement that the line has.
func (l Line) First() *Row {
	if l.Out != nil {
		return l.Out
	}
	return l.In
}

// Lines pairs each in-place row with the out-of-place row that it directly follows.
func Lines(rows []Row) []Line {
	var lines []Line
	for i := range rows {
		row := &rows[i]
		switch {
		case row.Placement != InPlace:
			lines = append(lines, Line{Out: row})
		case i > 0 && rows[i-1].Case == Case{row.Series, OutOfPlace, row.Bytes} && rows[i-1].Cycle == row.Cycle:
			lines[len(lines)-1].In = row
		default:
			lines = append(lines, Line{In: row})
		}
	}
	return lines
}

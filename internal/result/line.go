package result

// Line is the out-of-place row and the in-place row of one size, which tables show side by side.
// One of the two may be nil.
type Line struct {
	Out, In *Row
}

// First returns the out-of-place row, or the in-place row if the line has no other.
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
		case i > 0 && isOutOfPlaceOf(&rows[i-1], row):
			lines[len(lines)-1].In = row
		default:
			lines = append(lines, Line{In: row})
		}
	}
	return lines
}

// isOutOfPlaceOf reports whether row is the out-of-place half of the line that inPlace is in.
func isOutOfPlaceOf(row, inPlace *Row) bool {
	want := Case{Series: inPlace.Series, Placement: OutOfPlace, Bytes: inPlace.Bytes}
	return row.Case == want && row.Cycle == inPlace.Cycle
}

package html

import (
	"cmp"
	"maps"
	"slices"

	"ncclbench/internal/base/stats"
	"ncclbench/internal/base/units"
	"ncclbench/internal/result"
)

// group is the runs that are drawn in one colour, with their rows that moved data.
type group struct {
	name string
	rows map[curveID]map[int64][]*result.Row
}

type curveID struct {
	result.Series
	result.Placement
}

// plotter collects groups, and the order in which their series first appear.
type plotter struct {
	groups []group
	series []result.Series
	seen   map[result.Series]bool
}

func (p *plotter) add(name string, runs ...*result.Run) {
	g := group{name, map[curveID]map[int64][]*result.Row{}}
	if p.seen == nil {
		p.seen = map[result.Series]bool{}
	}
	for _, run := range runs {
		for i := range run.Results {
			row := &run.Results[i]
			if !row.Moved() {
				continue
			}
			if !p.seen[row.Series] {
				p.seen[row.Series], p.series = true, append(p.series, row.Series)
			}
			id := curveID{row.Series, row.Placement}
			if g.rows[id] == nil {
				g.rows[id] = map[int64][]*result.Row{}
			}
			g.rows[id][row.Bytes] = append(g.rows[id][row.Bytes], row)
		}
	}
	p.groups = append(p.groups, g)
}

// charts returns a series' bandwidth and time.
func (p *plotter) charts(series result.Series) (bandwidth, time Chart) {
	bandwidth = Chart{Title: "Bus bandwidth", Label: rate}
	time = Chart{Title: "Time of one operation", Label: units.Micros}
	pick := func(row *result.Row) float64 { return *row.BusBW }
	if !p.hasBus(series) {
		bandwidth.Title, pick = "Algorithm bandwidth (busbw is zero)", func(row *result.Row) float64 { return *row.AlgBW }
	}
	for color, g := range p.groups {
		solid := true // a run with only in-place rows must not vanish with the switch
		for _, placement := range []result.Placement{result.OutOfPlace, result.InPlace} {
			if sizes := g.rows[curveID{series, placement}]; len(sizes) > 0 {
				times := timePoints(sizes)
				time.Curves = append(time.Curves, Curve{g.name, color, !solid, times})
				bandwidth.Curves = append(bandwidth.Curves, Curve{g.name, color, !solid, ratePoints(times, sizes, pick)})
				solid = false
			}
		}
	}
	return bandwidth, time
}

func (p *plotter) hasBus(series result.Series) bool {
	for _, g := range p.groups {
		for _, placement := range []result.Placement{result.OutOfPlace, result.InPlace} {
			for _, rows := range g.rows[curveID{series, placement}] {
				if *rows[0].BusBW > 0 {
					return true
				}
			}
		}
	}
	return false
}

// timePoints bands a lone row by its own interval, and several by their range.
func timePoints(sizes map[int64][]*result.Row) []Point {
	var points []Point
	for _, bytes := range slices.Sorted(maps.Keys(sizes)) {
		rows := sizes[bytes]
		times := make([]float64, len(rows))
		for i, row := range rows {
			times[i] = row.Time
		}
		point := Point{bytes, stats.Median(times), slices.Min(times), slices.Max(times)}
		if only := rows[0]; len(rows) == 1 && only.Low > 0 {
			point.Low, point.High = min(only.Low, only.Time), max(only.High, only.Time)
		}
		points = append(points, point)
	}
	return points
}

// ratePoints turns times into bandwidths. A text log rounds small bandwidths to
// 0.00, so those take the factor from size over time from the curve's best row.
func ratePoints(times []Point, sizes map[int64][]*result.Row, pick func(*result.Row) float64) []Point {
	best := slices.MaxFunc(times, func(a, b Point) int { return cmp.Compare(pick(sizes[a.Bytes][0]), pick(sizes[b.Bytes][0])) })
	var points []Point
	for _, t := range times {
		row := sizes[t.Bytes][0]
		if pick(row) < 1 {
			row = sizes[best.Bytes][0]
		}
		if work := pick(row) * row.Time / float64(row.Bytes) * float64(t.Bytes); work > 0 {
			points = append(points, Point{t.Bytes, work / t.Value, work / t.High, work / t.Low})
		}
	}
	return points
}

// rate writes a bandwidth given in GB/s, in the unit that suits it.
func rate(value float64) string {
	switch {
	case value < 1e-3:
		return units.Number(value*1e6) + " kB/s"
	case value < 1:
		return units.Number(value*1e3) + " MB/s"
	}
	return units.Number(value) + " GB/s"
}

package html

import (
	"fmt"
	"slices"

	"ncclbench/internal/format/text"
	"ncclbench/internal/result"
	"ncclbench/internal/verdict/compare"
)

var tones = map[compare.Verdict]Tone{compare.Regression: Bad, compare.Inconclusive: Unsure, compare.Faster: Good}

// Comparison returns the page that shows both sides, and marks what does not pass.
func Comparison(c *compare.Comparison) *Page {
	p := &Page{Title: "ncclbench compare", Headline: c.Headline(), Tone: tones[c.Verdict], Lines: append(c.Sides(),
		"A line is a side's median launch and its band is their range. Red sizes regressed; amber ones are inconclusive.")}
	if c.Verdict.Passes() {
		p.Tone = Good
	}
	for _, section := range text.ComparisonSections(c) {
		p.Sections = append(p.Sections, Section{Title: section.Title, Items: section.Items})
	}
	p.Sections = slices.Concat(p.Sections, comparedSeries(c), describeLaunches(slices.Concat(c.Baseline.Launches, c.Candidate.Launches)))
	return p
}

// comparedSeries returns a section for each series, those with marks first.
func comparedSeries(c *compare.Comparison) []Section {
	var plots plotter
	plots.add("baseline", result.Runs(c.Baseline.Launches)...)
	plots.add("candidate", result.Runs(c.Candidate.Launches)...)
	header, cells := c.Table()
	rows, marks := map[result.Series][]Row{}, map[result.Series][]Mark{}
	for i, f := range c.Findings {
		rows[f.Series] = append(rows[f.Series], Row{cells[i][1:], tones[f.Verdict]})
		if !f.Verdict.Passes() {
			marks[f.Series] = append(marks[f.Series], Mark{f.MinBytes, f.MaxBytes, tones[f.Verdict], f.String()})
		}
	}
	slices.SortStableFunc(plots.series, func(a, b result.Series) int { return min(1, len(marks[b])) - min(1, len(marks[a])) })
	var sections []Section
	for i, series := range plots.series {
		bandwidth, time := plots.charts(series)
		section := Section{Title: series.String(), Folded: i >= openSeries, Charts: []Chart{bandwidth, time, changeChart(time)}}
		for n := range section.Charts {
			section.Charts[n].Marks = marks[series]
		}
		if len(rows[series]) > 0 {
			section.Tables = []Table{{header[1:], rows[series]}}
		}
		sections = append(sections, section)
	}
	return sections
}

// changeChart redraws times against the baseline's, as 10% is too small to see on an axis of decades.
func changeChart(time Chart) Chart {
	type spot struct {
		dashed bool
		bytes  int64
	}
	chart := Chart{Title: "Time against the baseline", Linear: true, Label: func(v float64) string { return fmt.Sprintf("%+.1f%%", v) }}
	baseline := map[spot]float64{}
	for _, curve := range time.Curves { // the baseline's come first
		var points []Point
		for _, p := range curve.Points {
			at := spot{curve.Dashed, p.Bytes}
			if curve.Color == 0 {
				baseline[at] = p.Value
			}
			if base := baseline[at]; base > 0 {
				points = append(points, Point{p.Bytes, 100 * (p.Value/base - 1), 100 * (p.Low/base - 1), 100 * (p.High/base - 1)})
			}
		}
		curve.Points = points
		chart.Curves = append(chart.Curves, curve)
	}
	return chart
}

package html

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"ncclbench/internal/base/units"
	"ncclbench/internal/format/text"
	"ncclbench/internal/result"
)

// openSeries is how many series start unfolded; a browser draws a folded chart only when it is opened.
const openSeries = 14

// Report returns the page that overlays the launches.
func Report(launches []result.Launch) *Page {
	p := &Page{Title: "ncclbench report", HideDashed: len(launches) > 2, Lines: []string{
		"Both axes are logarithmic. A band is the interval of a row's median, or the range of its cycles. " +
			"Point at a dot for its figures, and at a name to pick out its run.",
	}}
	if len(launches) == 1 {
		p.Lines = append(text.Header(launches[0].Run), p.Lines...)
	}
	var failed []string
	for _, launch := range launches {
		if launch.Status != result.OK {
			failed = append(failed, launch.Source+": "+launch.Ending())
		}
	}
	if len(failed) > 0 {
		p.Headline, p.Tone = units.List(failed, 3), Bad
	}
	plots := plotLaunches(launches)
	for i, series := range plots.series {
		bandwidth, time := plots.charts(series)
		p.Sections = append(p.Sections, Section{Title: series.String(), Folded: i >= openSeries, Charts: []Chart{bandwidth, time}})
	}
	p.Sections = append(p.Sections, describeLaunches(launches)...)
	return p
}

// WriteFirstChart writes, as an SVG file, the bandwidth chart of the launches' first series.
func WriteFirstChart(w io.Writer, launches []result.Launch) error {
	plots := plotLaunches(launches)
	if len(plots.series) == 0 {
		return errors.New("there is nothing to draw: no row moved data")
	}
	chart, _ := plots.charts(plots.series[0])
	chart.Title += ": " + plots.series[0].String()
	return chart.WriteSVG(w)
}

func plotLaunches(launches []result.Launch) *plotter {
	var plots plotter
	folder := commonFolder(launches)
	for _, launch := range launches {
		plots.add(strings.TrimPrefix(launch.Source, folder), launch.Run)
	}
	return &plots
}

// commonFolder returns the folders with which every source starts, which a legend can do without.
func commonFolder(launches []result.Launch) (folder string) {
	for i, launch := range launches {
		if i == 0 {
			folder, _ = filepath.Split(launch.Source)
		}
		for !strings.HasPrefix(launch.Source, folder) {
			folder, _ = filepath.Split(folder[:len(folder)-1])
		}
	}
	return folder
}

// describeLaunches returns an overview, the settings side by side, and each launch's hosts.
func describeLaunches(launches []result.Launch) []Section {
	sections := []Section{{Title: "Runs", Tables: []Table{overview(launches)}}}
	if settings := settingsTable(launches); len(settings.Rows) > 0 {
		sections = append(sections, Section{Title: "Settings", Caption: "Those that differ between runs are marked.", Tables: []Table{settings}})
	}
	for i, launch := range launches {
		section := hostSection(launch.Run)
		section.Title, section.Folded = fmt.Sprintf("Hosts of run %d: %s", i+1, launch.Source), len(launches) > 1
		if section.Items = launch.Notes; len(launches) > 1 {
			section.Items = append(text.Header(launch.Run), launch.Notes...)
		}
		sections = append(sections, section)
	}
	return sections
}

func overview(launches []result.Launch) Table {
	t := Table{Header: []string{"run", "source", "status", "backend", "NCCL", "ranks", "hosts", "rows", "data"}}
	for i, launch := range launches {
		row := Row{Cells: []string{
			fmt.Sprint(i + 1), launch.Source, launch.Ending(), launch.Backend, launch.Libraries.NCCL.Version,
			fmt.Sprint(len(launch.Ranks)), units.List(launch.Hosts(), 2), fmt.Sprint(len(launch.Results)), checks(launch.Run),
		}}
		if launch.Status != result.OK {
			row.Tone = Bad
		}
		t.Rows = append(t.Rows, row)
	}
	return t
}

func checks(run *result.Run) string {
	counts := map[result.Check]int{}
	for i := range run.Results {
		counts[run.Results[i].Check]++
	}
	var parts []string
	for _, check := range []result.Check{result.Wrong, result.Correct, result.Unchecked} {
		if counts[check] > 0 {
			parts = append(parts, fmt.Sprint(counts[check], " ", check))
		}
	}
	return strings.Join(parts, ", ")
}

// settingsTable has a row for each value of each setting, with the runs that had it.
func settingsTable(launches []result.Launch) Table {
	runsWith := map[string]map[string][]string{}
	for i, launch := range launches {
		for name, value := range launch.Settings {
			if runsWith[name] == nil {
				runsWith[name] = map[string][]string{}
			}
			runsWith[name][value] = append(runsWith[name][value], fmt.Sprint(i+1))
		}
	}
	t := Table{Header: []string{"name", "value", "runs"}}
	for _, name := range slices.Sorted(maps.Keys(runsWith)) {
		for _, value := range slices.Sorted(maps.Keys(runsWith[name])) {
			row := Row{Cells: []string{name, value, "all"}}
			if runs := runsWith[name][value]; len(runs) < len(launches) {
				row.Cells[2], row.Tone = units.List(runs, 20), Unsure
			}
			t.Rows = append(t.Rows, row)
		}
	}
	return t
}

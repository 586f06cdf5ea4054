package diagnose

import (
	"cmp"
	"io"
	"maps"
	"math"
	"slices"
	"strings"

	"ncclbench/internal/exit"
	"ncclbench/internal/page"
)

// maxMatrixUnits is the most rows whose cells are still two pixels high.
const maxMatrixUnits = 512

// WritePage draws the heat maps.
func (r *Report) WritePage(w io.Writer) error {
	tones := map[exit.Code]page.Tone{exit.OK: page.Good, exit.BadVerdict: page.Bad, exit.Inconclusive: page.Unsure}
	p := &page.Page{Title: "ncclbench diagnose", Headline: r.Verdict, Tone: tones[r.ExitCode], Lines: slices.Concat(r.About, r.summary(shownItems))}
	tiles := r.tiles()
	p.Sections = append(p.Sections, page.Section{
		Title: "Each host or GPU", Caption: "One stripe for each rail: its middle result beside healthy partners. Suspects are framed.", Tiles: tiles,
	})
	if len(r.Suspects) > 0 {
		table := page.Table{Header: []string{"suspect", "evidence"}}
		for _, s := range r.Suspects {
			table.Rows = append(table.Rows, page.Row{Cells: []string{s.String(), strings.Join(s.Evidence, "; ")}})
		}
		p.Sections = append(p.Sections, page.Section{Title: "Suspects", Tables: []page.Table{table}, Folded: len(r.Suspects) > shownItems})
	}
	if len(tiles) <= maxMatrixUnits {
		p.Sections = append(p.Sections, page.Section{
			Title: "Pairs", Caption: "The worst rail of each pair that was tried. A bad host is a line, and a bad link a dot.", Matrix: r.matrix(tiles),
		})
	}
	return p.Write(w)
}

func (e *evidence) heat(o Observation) page.Heat {
	if !o.sound() {
		return page.Heat{Title: e.describe(o)}
	}
	return page.Heat{Ratio: o.BusBW / e.level(o), Title: e.describe(o)}
}

func byRatio(a, b page.Heat) int { return cmp.Compare(a.Ratio, b.Ratio) }

func (r *Report) tiles() []page.Tile {
	e := r.evidence
	tiles := make([]page.Tile, len(e.Units))
	for index, unit := range e.Units {
		tiles[index].Label = unit.Name
		for _, end := range unit.Ends {
			var heats []page.Heat
			for _, o := range e.pairs[end] {
				if e.cleared[o.other(end)] || !e.cleared[end] && !e.guilty(end) {
					heats = append(heats, e.heat(o))
				}
			}
			if slices.SortFunc(heats, byRatio); heats == nil {
				heats = []page.Heat{{Ratio: math.NaN(), Title: e.endName(end)}}
			}
			tiles[index].Cells = append(tiles[index].Cells, heats[len(heats)/2])
		}
	}
	for _, s := range r.Suspects {
		tiles[s.unit].Tone = page.Bad
	}
	return tiles
}

// matrix shows each pair's best try on its worst rail.
func (r *Report) matrix(tiles []page.Tile) *page.Matrix {
	e, m := r.evidence, &page.Matrix{Axis: tiles}
	for index, unit := range e.Units {
		worst := map[int]page.Heat{}
		for _, end := range unit.Ends {
			best := map[int]page.Heat{}
			for _, o := range e.pairs[end] {
				partner, heat := e.Ends[o.other(end)].Unit, e.heat(o)
				if before, tried := best[partner]; partner > index && (!tried || heat.Ratio > before.Ratio) {
					best[partner] = heat
				}
			}
			for partner, heat := range best {
				if before, tried := worst[partner]; !tried || heat.Ratio < before.Ratio {
					worst[partner] = heat
				}
			}
		}
		for _, partner := range slices.Sorted(maps.Keys(worst)) {
			m.Cells = append(m.Cells, page.MatrixCell{X: partner, Y: index, Heat: worst[partner]})
		}
	}
	return m
}

package html

import (
	"slices"
	"strings"

	"ncclbench/internal/base/exit"
	"ncclbench/internal/format/text"
	"ncclbench/internal/verdict/diagnosis"
)

const (
	// maxMatrixUnits is the most rows whose cells are still two pixels high.
	maxMatrixUnits = 512
	// unfoldedSuspects is the most suspects whose table starts open.
	unfoldedSuspects = 20
)

var exitTones = map[exit.Code]Tone{exit.OK: Good, exit.BadVerdict: Bad, exit.Inconclusive: Unsure}

// Diagnosis returns the page with a diagnosis's heat maps.
func Diagnosis(r *diagnosis.Report) *Page {
	p := &Page{
		Title:    "ncclbench diagnose",
		Headline: r.Verdict,
		Tone:     exitTones[r.ExitCode],
		Lines:    slices.Concat(r.About, text.DiagnosisSummary(r)),
	}
	tiles := unitTiles(r)
	p.Sections = append(p.Sections, Section{
		Title:   "Each host or GPU",
		Caption: "One stripe for each rail: its middle result beside healthy partners. Suspects are framed.",
		Tiles:   tiles,
	})
	if len(r.Suspects) > 0 {
		p.Sections = append(p.Sections, suspectsSection(r.Suspects))
	}
	if len(tiles) <= maxMatrixUnits {
		p.Sections = append(p.Sections, Section{
			Title:   "Pairs",
			Caption: "The worst rail of each pair that was tried. A bad host is a line, and a bad link a dot.",
			Matrix:  pairMatrix(r, tiles),
		})
	}
	return p
}

func heatOf(reading diagnosis.Reading) Heat {
	return Heat{Ratio: reading.Ratio, Title: reading.Description}
}

func unitTiles(r *diagnosis.Report) (tiles []Tile) {
	for _, unit := range r.UnitReadings() {
		tile := Tile{Label: unit.Name}
		if unit.IsSuspect {
			tile.Tone = Bad
		}
		for _, rail := range unit.Rails {
			tile.Cells = append(tile.Cells, heatOf(rail))
		}
		tiles = append(tiles, tile)
	}
	return tiles
}

func suspectsSection(suspects []diagnosis.Suspect) Section {
	table := Table{Header: []string{"suspect", "evidence"}}
	for _, s := range suspects {
		table.Rows = append(table.Rows, Row{Cells: []string{s.String(), strings.Join(s.Evidence, "; ")}})
	}
	return Section{Title: "Suspects", Tables: []Table{table}, Folded: len(suspects) > unfoldedSuspects}
}

func pairMatrix(r *diagnosis.Report, tiles []Tile) *Matrix {
	matrix := &Matrix{Axis: tiles}
	for _, pair := range r.PairReadings() {
		matrix.Cells = append(matrix.Cells, MatrixCell{X: pair.B, Y: pair.A, Heat: heatOf(pair.Reading)})
	}
	return matrix
}

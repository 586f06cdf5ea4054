package html

import (
	"fmt"
	"math"
	"slices"
)

// Heat is one coloured cell of a heat map.
type Heat struct {
	// Ratio is the measured speed divided by the healthy speed.
	// It is 0 if the measurement failed, and NaN if there was none.
	Ratio float64
	Title string
}

// shades describes the classes s0 to s5 of style.css, in that order.
// Ratio is the lowest ratio that gets the class, and Title is its text in the legend.
var shades = []Heat{
	{Ratio: 0.95, Title: "95% of the healthy speed or more"},
	{Ratio: 0.9, Title: "90% to 95%"},
	{Ratio: 0.7, Title: "70% to 90%"},
	{Ratio: math.SmallestNonzeroFloat64, Title: "below 70%"},
	{Ratio: 0, Title: "failed, or wrong data"},
	{Ratio: math.NaN(), Title: "not measured"},
}

// Shade returns the cell's class in style.css.
func (h Heat) Shade() string {
	index := slices.IndexFunc(shades, func(shade Heat) bool {
		// The last shade, NaN, takes every cell that no other shade took.
		return h.Ratio >= shade.Ratio || math.IsNaN(shade.Ratio)
	})
	return fmt.Sprint("s", index)
}

// Shades returns the legend of a heat map.
func (Section) Shades() []Heat { return shades }

// Tile is a named box of cells.
type Tile struct {
	Label string
	Tone  Tone
	Cells []Heat
}

// Matrix is a symmetric grid of cells.
type Matrix struct {
	// Axis names the rows, which are also the columns. Rows with a tone are labelled first.
	Axis  []Tile
	Cells []MatrixCell
}

// MatrixCell is drawn on both sides of the diagonal.
type MatrixCell struct {
	X, Y int
	Heat
}

// AxisLabel is a label on both axes of a matrix. Its positions are measured in cells.
type AxisLabel struct {
	Tile
	// At is the middle of the label's row.
	At float64
	// Mirrored is the shift that moves a rotated copy of the label above its column.
	Mirrored float64
}

const (
	maxMatrixPixels = 1100
	maxCellPixels   = 28
	fontPixels      = 11

	// These are multiples of the font size.
	characterWidth = 0.65
	lineHeight     = 1.2
)

// FontSize returns the labels' height in cells.
func (m *Matrix) FontSize() float64 {
	cellPixels := min(maxCellPixels, maxMatrixPixels/float64(len(m.Axis)))
	return fontPixels / cellPixels
}

// margin returns the space that the longest label needs, in cells.
func (m *Matrix) margin() float64 {
	longest := 0
	for _, tile := range m.Axis {
		longest = max(longest, len(tile.Label))
	}
	return characterWidth*m.FontSize()*float64(longest) + 1
}

// ViewBox returns the drawing's bounds in cells.
func (m *Matrix) ViewBox() string {
	origin := -m.margin()
	side := m.margin() + float64(len(m.Axis)) + m.FontSize()
	return fmt.Sprintf("%.1f %.1f %.1f %.1f", origin, origin, side, side)
}

// Pixels returns the drawing's natural width.
func (m *Matrix) Pixels() int {
	return int((m.margin() + float64(len(m.Axis))) * fontPixels / m.FontSize())
}

// Ticks returns as many labels as fit without overlapping. Rows with a tone are labelled first.
func (m *Matrix) Ticks() (labels []AxisLabel) {
	addIfItFits := func(row int) {
		middle := float64(row) + 0.5
		overlaps := func(other AxisLabel) bool {
			return math.Abs(other.At-middle) < lineHeight*m.FontSize()
		}
		if !slices.ContainsFunc(labels, overlaps) {
			labels = append(labels, AxisLabel{Tile: m.Axis[row], At: middle, Mirrored: -2 * middle})
		}
	}
	for row, tile := range m.Axis {
		if tile.Tone != Neutral {
			addIfItFits(row)
		}
	}
	for row, tile := range m.Axis {
		if tile.Tone == Neutral {
			addIfItFits(row)
		}
	}
	return labels
}

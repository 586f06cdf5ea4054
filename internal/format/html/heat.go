package html

import (
	"fmt"
	"math"
	"slices"
)

// Heat is one coloured cell. Ratio is its speed over the healthy level: 0 if it failed, and NaN if it was not measured.
type Heat struct {
	Ratio float64
	Title string
}

// shades go from the lowest ratio of each class of the style sheet to its meaning.
var shades = []Heat{
	{0.95, "95% of the healthy level or more"}, {0.9, "90% to 95%"}, {0.7, "70% to 90%"},
	{math.SmallestNonzeroFloat64, "below 70%"}, {0, "failed, or wrong data"}, {math.NaN(), "not measured"},
}

// Shade returns the cell's class in the style sheet.
func (h Heat) Shade() string {
	return fmt.Sprint("s", slices.IndexFunc(shades, func(s Heat) bool { return h.Ratio >= s.Ratio || math.IsNaN(s.Ratio) }))
}

// Shades returns the key to the colours.
func (Section) Shades() []Heat { return shades }

// Tile is a named box of cells.
type Tile struct {
	Label string
	Tone  Tone
	Cells []Heat
}

// Matrix is a symmetric grid of cells.
type Matrix struct {
	// Axis names the rows, which are also the columns. Those with a tone are always labelled.
	Axis  []Tile
	Cells []MatrixCell
}

// MatrixCell is drawn on both sides of the diagonal.
type MatrixCell struct {
	X, Y int
	Heat
}

// AxisLabel is a label on both axes of a matrix, in cells.
type AxisLabel struct {
	Tile
	At, Mirrored float64
}

const (
	matrixPixels = 1100
	cellPixels   = 28
	fontPixels   = 11
)

// FontSize returns the labels' height in cells.
func (m *Matrix) FontSize() float64 {
	return fontPixels / min(cellPixels, matrixPixels/float64(len(m.Axis)))
}

func (m *Matrix) margin() float64 {
	longest := 0
	for _, tile := range m.Axis {
		longest = max(longest, len(tile.Label))
	}
	return 0.65*m.FontSize()*float64(longest) + 1
}

// ViewBox returns the drawing's bounds in cells.
func (m *Matrix) ViewBox() string {
	return fmt.Sprintf("%.1f %.1[1]f %.1f %.1[2]f", -m.margin(), m.margin()+float64(len(m.Axis))+m.FontSize())
}

// Pixels returns the drawing's natural width.
func (m *Matrix) Pixels() int {
	return int((m.margin() + float64(len(m.Axis))) * fontPixels / m.FontSize())
}

// Ticks returns as many labels as fit without touching, those with a tone first.
func (m *Matrix) Ticks() (ticks []AxisLabel) {
	for _, toned := range []bool{true, false} {
		for i, tile := range m.Axis {
			at := float64(i) + 0.5
			if (tile.Tone != Neutral) == toned && !slices.ContainsFunc(ticks, func(t AxisLabel) bool { return math.Abs(t.At-at) < 1.2*m.FontSize() }) {
				ticks = append(ticks, AxisLabel{tile, at, -2 * at})
			}
		}
	}
	return ticks
}

package html

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"ncclbench/internal/base/units"
)

// Chart plots values against size, on logarithmic axes.
type Chart struct {
	Title string
	// Label writes a value, with its unit.
	Label func(float64) string
	// Linear makes the axis of values linear, and has it include zero.
	Linear bool
	Curves []Curve
	Marks  []Mark
}

// Curve is a line through points of ascending size. Curves of one Color share a Name.
type Curve struct {
	Name   string
	Color  int
	Dashed bool
	Points []Point
}

// Point is a value at a size above zero, inside a band from Low to High.
type Point struct {
	Bytes            int64
	Value, Low, High float64
}

// Mark shades a range of sizes.
type Mark struct {
	MinBytes, MaxBytes int64
	Tone               Tone
	Note               string
}

// Key is an entry of a legend.
type Key struct {
	Name, Color string
	// Class lets the style sheet highlight the key's curves.
	Class int
	// Y places it under a standalone chart.
	Y int
}

var palette = []string{"#2f7ed8", "#e8710a", "#1e9e5a", "#d6336c", "#8f5fd7", "#12a5b8", "#a6761d", "#e377c2", "#8a9a00", "#7b8794"}

// The plotting area, in the units of chart.svg.
const (
	plotLeft, plotRight = 74.0, 540.0
	plotTop, plotBottom = 34.0, 300.0
	chartHeight         = 330
	keyHeight           = 18
)

// Drawing is a chart laid out for its template.
type Drawing struct {
	Title          string
	Height         int
	XTicks, YTicks []Tick
	Lines          []Line
	Shades         []Shade
	// Keys is set for a chart that stands alone.
	Keys []Key
}

// Line is a curve laid out.
type Line struct {
	Key
	Dashed     bool
	Path, Band string
	Dots       []Dot
}

// Dot is a point laid out.
type Dot struct {
	X, Y float64
	Tip  string
}

// Shade is a mark laid out.
type Shade struct {
	Mark
	X, Width float64
}

// WriteSVG writes the chart as a file of its own, with its legend.
func (c Chart) WriteSVG(w io.Writer) error {
	d := c.Draw()
	d.Keys = c.keys()
	d.Height += keyHeight * len(d.Keys)
	if slices.ContainsFunc(c.Curves, func(curve Curve) bool { return curve.Dashed }) {
		d.Title += " (dashed: in-place)"
	}
	return render(w, "chart.svg", d)
}

func (c Curve) key() Key {
	class := c.Color % len(palette)
	return Key{Name: c.Name, Color: palette[class], Class: class}
}

func (c Chart) keys() []Key {
	var keys []Key
	seen := map[int]bool{}
	for _, curve := range c.Curves {
		if key := curve.key(); !seen[curve.Color] {
			key.Y = chartHeight + keyHeight*len(keys) + 6
			seen[curve.Color], keys = true, append(keys, key)
		}
	}
	return keys
}

// Draw lays the chart out.
func (c Chart) Draw() Drawing {
	const mostDots = 1500 // more only hide the lines, and slow the browser
	var points []Point
	for _, curve := range c.Curves {
		points = append(points, curve.Points...)
	}
	d := Drawing{Title: c.Title, Height: chartHeight}
	if len(points) == 0 {
		return d
	}
	x, y := sizeAxis(points), valueAxis(points, c.Linear, c.Label)
	d.XTicks, d.YTicks = x.ticks, y.ticks
	for _, curve := range c.Curves {
		d.Lines = append(d.Lines, c.drawCurve(curve, x, y, len(points) <= mostDots))
	}
	for _, mark := range c.Marks {
		from := max(plotLeft, x.place(float64(mark.MinBytes)/math.Sqrt2))
		to := min(plotRight, x.place(float64(mark.MaxBytes)*math.Sqrt2))
		d.Shades = append(d.Shades, Shade{mark, from, math.Round(to - from)})
	}
	return d
}

func (c Chart) drawCurve(curve Curve, x, y axis, withDots bool) Line {
	line := Line{Key: curve.key(), Dashed: curve.Dashed}
	var path, upper, lower []string
	for _, p := range curve.Points {
		at := func(value float64) string { return fmt.Sprintf("%g,%g", x.place(float64(p.Bytes)), y.place(value)) }
		path, upper, lower = append(path, at(p.Value)), append(upper, at(p.High)), append(lower, at(p.Low))
		if withDots {
			line.Dots = append(line.Dots, Dot{x.place(float64(p.Bytes)), y.place(p.Value), c.tip(curve, p)})
		}
	}
	line.Path = strings.Join(path, " ")
	if !slices.Equal(upper, lower) {
		slices.Reverse(lower)
		line.Band = strings.Join(append(upper, lower...), " ")
	}
	return line
}

func (c Chart) tip(curve Curve, p Point) string {
	tip := fmt.Sprintf("%s\n%s: %s", curve.Name, units.Bytes(p.Bytes), c.Label(p.Value))
	if p.Low < p.High {
		tip += fmt.Sprintf(" (%s to %s)", c.Label(p.Low), c.Label(p.High))
	}
	if curve.Dashed {
		tip += ", in-place"
	}
	return tip
}

package html

import (
	"math"
	"regexp"
	"sync"

	"ncclbench/internal/base/units"
)

// Tick is a labelled grid line.
type Tick struct {
	At    float64
	Label string
}

// axis maps values from low to high, after scaling, onto coordinates from start to end.
type axis struct {
	scale      func(float64) float64
	low, high  float64
	start, end float64
	ticks      []Tick
}

const mostTicks = 8

func (a *axis) place(value float64) float64 {
	return math.Round(10*(a.start+(a.scale(value)-a.low)/(a.high-a.low)*(a.end-a.start))) / 10
}

// fit spans the values, with a margin of at least the given width.
func (a *axis) fit(least, most, margin float64) {
	a.low, a.high = a.scale(least), a.scale(most)
	margin = max(margin, (a.high-a.low)*0.03)
	a.low, a.high = a.low-margin, a.high+margin
}

var trailingZeros = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(\.\d*[1-9])0+\b|\.0+\b`) })

func (a *axis) tick(value float64, label string) {
	if scaled := a.scale(value); scaled >= a.low && scaled <= a.high {
		a.ticks = append(a.ticks, Tick{a.place(value), trailingZeros().ReplaceAllString(label, "$1")})
	}
}

func sizeAxis(points []Point) axis {
	least, most := points[0].Bytes, points[0].Bytes
	for _, p := range points {
		least, most = min(least, p.Bytes), max(most, p.Bytes)
	}
	a := axis{scale: math.Log2, start: plotLeft, end: plotRight}
	a.fit(float64(least), float64(most), 0.5)
	step := int(math.Ceil((a.high - a.low) / mostTicks))
	if step > 2 && step < 5 {
		step = 5 // lands on 1 KiB, 1 MiB and 1 GiB
	}
	for power := 0; power < 63; power += step {
		a.tick(math.Ldexp(1, power), units.Bytes(1<<power))
	}
	return a
}

func valueAxis(points []Point, linear bool, label func(float64) string) axis {
	least, most := points[0].Low, points[0].High
	for _, p := range points {
		least, most = min(least, p.Low), max(most, p.High)
	}
	a := axis{scale: math.Log10, start: plotBottom, end: plotTop}
	switch {
	case linear:
		a.scale = func(value float64) float64 { return value }
		a.fit(min(0, least), max(0, most), 1)
		a.evenTicks(a.low, a.high, label)
	case most < 10*least:
		a.fit(least, most, 0.02)
		a.evenTicks(math.Pow(10, a.low), math.Pow(10, a.high), label)
	default:
		a.fit(least, most, 0)
		a.decadeTicks(label)
	}
	return a
}

// evenTicks steps by 1, 2 or 5 times a power of ten.
func (a *axis) evenTicks(least, most float64, label func(float64) string) {
	rough := (most - least) / mostTicks
	step := math.Pow(10, math.Floor(math.Log10(rough)))
	for _, factor := range []float64{2, 2.5, 2} {
		if step < rough {
			step *= factor
		}
	}
	for i := range mostTicks + 2 {
		value := (math.Floor(least/step) + float64(i)) * step
		a.tick(value, label(value))
	}
}

func (a *axis) decadeTicks(label func(float64) string) {
	multiples := []float64{1}
	if a.high-a.low < 3 {
		multiples = []float64{1, 2, 5}
	}
	step := math.Ceil((a.high - a.low) / mostTicks)
	for power := math.Floor(a.low); power <= a.high; power += step {
		for _, multiple := range multiples {
			value := multiple * math.Pow(10, power)
			a.tick(value, label(value))
		}
	}
}

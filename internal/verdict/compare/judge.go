package compare

import (
	"math"
	"slices"

	"ncclbench/internal/base/units"
	"ncclbench/internal/result"
)

const (
	// falseAlarms is the chance of a false regression that one whole comparison may take.
	falseAlarms = 0.01
	// enoughLaunches is the fewest that show the noise between launches, or outvote an outlier.
	enoughLaunches = 3
	// grossSlowdown over a band needs no estimate of the noise.
	grossSlowdown = 0.25
	// A band needs no more typical standard errors than this, or than the second if its slowdown is gross.
	mostErrors, mostErrorsIfGross = 12, 8
	// A slowdown that few readings show may be one more outlier. It must be so many
	// times the baseline's worst to be a regression, or to be inconclusive.
	provingMargin, doubtingMargin = 2.5, 1.5
	// loneSlowdown in a single size is inconclusive whatever the noise.
	loneSlowdown = 1.0
	// rounding keeps a slowdown of exactly a limit on one side of it.
	rounding = 1e-9
)

// judge adds the findings for cases that both sides measured, in their order.
func (c *Comparison) judge(cases []*measured, threshold float64) {
	var times, stalls []cell
	for _, m := range cases {
		times = append(times, newCell(m.Case, m.sides))
		if len(m.stalls[baselineSide]) > 0 && len(m.stalls[candidateSide]) > 0 {
			stalls = append(stalls, newCell(m.Case, m.stalls))
		}
	}
	stallShare := 0.0
	if len(stalls) > 0 {
		stallShare = 0.2
	}
	findings, spikes := judgeMetric(Time, times, threshold, falseAlarms*(1-stallShare))
	stallFindings, _ := judgeMetric(Stalls, stalls, threshold, falseAlarms*stallShare)
	c.Findings = append(append(c.Findings, findings...), stallFindings...)
	if spikes > 0 {
		c.notef("the candidate has %s, far slower than the sizes and launches beside it, judged apart from the bands", units.Count(spikes, "lone reading"))
	}
}

// court judges one family of comparisons: the bands or the single sizes of one metric.
type court struct {
	metric    Metric
	threshold float64 // a logarithm
	single    bool
	noise     *noise
	family    *family
}

func judgeMetric(metric Metric, cells []cell, threshold, alpha float64) (findings []Finding, spikes int) {
	flat, spikes := flatten(cells)
	bands := splitBands(flat)
	sizeCourt := court{metric, math.Log1p(threshold) + rounding, true, measureNoise(cells), newFamily(alpha/2, len(cells))}
	bandCourt := court{metric, sizeCourt.threshold, false, measureNoise(flat), newFamily(alpha/2, len(bands))}
	bandCourt.noise.hiccups = sizeCourt.noise.hiccups
	bandCourt.noise.poolBands(bands)
	sizes := sizeCourt.judgeSizes(cells)
	for _, band := range bands {
		whole := bandCourt.judgeBand(band)
		if metric == Time || !whole.Verdict.Passes() {
			findings = append(findings, whole)
		}
		for _, one := range band {
			// A size is worth a line only if it says more than its band.
			size, flagged := sizes[one.Case]
			if flagged && (whole.Verdict.Passes() || whole.Verdict == Inconclusive && size.Verdict == Regression) {
				findings = append(findings, size)
			}
		}
	}
	return findings, spikes
}

// splitBands cuts sorted cells wherever the series, the placement or the band changes.
func splitBands(cells []cell) (bands [][]cell) {
	start := 0
	for i, c := range cells {
		if i+1 == len(cells) || !sameCurve(c.Case, cells[i+1].Case) || bandOf(c.Bytes) != bandOf(cells[i+1].Bytes) {
			bands, start = append(bands, cells[start:i+1]), i+1
		}
	}
	return bands
}

func sameCurve(a, b result.Case) bool { return a.Series == b.Series && a.Placement == b.Placement }

func (c *court) judgeBand(cells []cell) Finding {
	t := c.try(cells)
	verdict := Pass
	switch {
	case !c.matters(cells):
	case c.proves(&t) && c.noOutlier(cells, &t):
		verdict = Regression
	case t.most() > c.threshold:
		verdict = Inconclusive
	case t.noiseKnown && -t.most() > max(c.threshold, t.margin):
		verdict = Faster
	}
	return c.finding(verdict, cells, &t)
}

// noOutlier reports whether a band's slowdown is more than one or two bad readings,
// which Student's t does not expect from a machine whose baseline held none.
func (c *court) noOutlier(cells []cell, t *trial) bool {
	if !t.noiseKnown || t.launches[candidateSide] >= enoughLaunches {
		return true
	}
	dropped := min(2, (len(cells)-1)/2)
	if dropped == 0 {
		return c.beyondHiccups(t, cells[0].Bytes, provingMargin)
	}
	changes := make([]float64, len(cells))
	for i, one := range cells {
		changes[i] = one.change()
	}
	slices.Sort(changes)
	others := mean(changes[:len(changes)-dropped])
	return others > c.threshold/2 && others > t.margin/2
}

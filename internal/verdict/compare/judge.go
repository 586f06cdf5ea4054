package compare

import (
	"math"
	"slices"

	"ncclbench/internal/base/units"
	"ncclbench/internal/result"
)

const (
	// falseAlarmRate is the accepted chance that a whole comparison reports a false regression.
	falseAlarmRate = 0.01
	// stallShare is the part of falseAlarmRate that goes to the stalls, if they can be compared.
	stallShare = 0.2

	// enoughLaunches is the smallest number of launches that shows the noise between launches.
	// It is also the smallest number in which the others outvote one outlier.
	enoughLaunches = 3
	// A band that is slower by grossSlowdown is a regression even if the noise is unknown.
	grossSlowdown = 0.25
	// A single size that is slower by neverPassSlowdown does not pass, whatever the noise.
	neverPassSlowdown = 1.0
	// A candidate launch with a row that is slower by longStallFactor does not pass. It is half of
	// ten, so that noise cannot hide a tenfold stall.
	longStallFactor = 5

	// maxStandardErrors limits the margin of a band, in typical standard errors.
	maxStandardErrors = 12
	// maxStandardErrorsIfLarge is the limit for a band that is slower by grossSlowdown.
	maxStandardErrorsIfLarge = 8

	// A slowdown that only a few readings show may be just another outlier. To be a regression,
	// it must be regressionOutlierFactor times the baseline's worst outlier.
	regressionOutlierFactor = 2.5
	// inconclusiveOutlierFactor is the smaller factor that makes such a slowdown inconclusive.
	inconclusiveOutlierFactor = 1.5

	// roundingTolerance keeps rounding errors from deciding a slowdown that is exactly at a limit.
	roundingTolerance = 1e-9
)

// judge adds the findings for the cases that both sides measured, in the order of the cases.
func (c *Comparison) judge(cases []*caseReadings, threshold float64) {
	var times, stalls []cell
	for _, m := range cases {
		times = append(times, newCell(m.Case, m.times))
		if len(m.stalls[baselineSide]) > 0 && len(m.stalls[candidateSide]) > 0 {
			stalls = append(stalls, newCell(m.Case, m.stalls))
		}
	}
	share := 0.0
	if len(stalls) > 0 {
		share = stallShare
	}
	timeFindings, spikes := judgeMetric(Time, times, threshold, falseAlarmRate*(1-share))
	stallFindings, _ := judgeMetric(Stalls, stalls, threshold, falseAlarmRate*share)
	c.Findings = append(c.Findings, timeFindings...)
	c.Findings = append(c.Findings, stallFindings...)
	if spikes > 0 {
		c.notef("the candidate has %s. A spike is one reading that is much slower than the "+
			"nearby sizes and the other launches. "+
			"It is judged as a single size, not as part of its range of sizes",
			units.Count(spikes, "spike"))
	}
}

// tester judges one family of comparisons: either the bands or the single sizes of one metric.
type tester struct {
	metric      Metric
	threshold   float64 // a logarithm
	singleSizes bool
	noise       *noise
	family      *family
}

// judgeMetric returns the findings for one metric, and the number of spikes in the candidate.
// alpha is the accepted chance of a false regression. Bands and single sizes each get half of it.
func judgeMetric(metric Metric, cells []cell, threshold, alpha float64) ([]Finding, int) {
	smoothed, spikes := removeSpikes(cells)
	bands := splitBands(smoothed)
	logThreshold := math.Log1p(threshold) + roundingTolerance
	sizeTester := tester{
		metric:      metric,
		threshold:   logThreshold,
		singleSizes: true,
		noise:       measureNoise(cells),
		family:      newFamily(alpha/2, len(cells)),
	}
	bandTester := tester{
		metric:    metric,
		threshold: logThreshold,
		noise:     measureNoise(smoothed),
		family:    newFamily(alpha/2, len(bands)),
	}
	// The worst outliers must come from the readings that still have their spikes.
	bandTester.noise.worstOutliers = sizeTester.noise.worstOutliers
	bandTester.noise.poolBands(bands)

	var findings []Finding
	sizeFindings := sizeTester.judgeSizes(cells)
	for _, band := range bands {
		bandFinding := bandTester.judgeBand(band)
		if metric == Time || !bandFinding.Verdict.Passes() {
			findings = append(findings, bandFinding)
		}
		for _, c := range band {
			sizeFinding, ok := sizeFindings[c.Case]
			// A size is listed only if its verdict is worse than the verdict of its band.
			if ok && sizeFinding.Verdict.worseThan(bandFinding.Verdict) {
				findings = append(findings, sizeFinding)
			}
		}
	}
	return findings, spikes
}

// splitBands cuts sorted cells wherever the series, the placement or the band changes.
func splitBands(cells []cell) (bands [][]cell) {
	start := 0
	for end := 1; end <= len(cells); end++ {
		if end == len(cells) || !sameBand(cells[end-1].Case, cells[end].Case) {
			bands = append(bands, cells[start:end])
			start = end
		}
	}
	return bands
}

func sameCurve(a, b result.Case) bool { return a.Series == b.Series && a.Placement == b.Placement }

func sameBand(a, b result.Case) bool {
	return sameCurve(a, b) && bandOf(a.Bytes) == bandOf(b.Bytes)
}

func (t *tester) judgeBand(cells []cell) Finding {
	change := t.intervalOf(cells)
	verdict := Pass
	switch {
	case !t.matters(cells):
		// The band passes.
	case t.isSignificant(change) && t.survivesOutliers(cells, change):
		verdict = Regression
	case change.higher() > t.threshold:
		verdict = Inconclusive
	case change.noiseKnown && -change.higher() > max(t.threshold, change.margin):
		verdict = Faster
	}
	return t.finding(verdict, cells, change)
}

// survivesOutliers reports whether a band's slowdown is more than one or two bad readings. If the
// baseline happened to have no such readings, Student's t would take them for a real slowdown.
func (t *tester) survivesOutliers(cells []cell, change *interval) bool {
	if !change.noiseKnown || change.launches[candidateSide] >= enoughLaunches {
		return true
	}
	dropped := min(2, (len(cells)-1)/2)
	if dropped == 0 {
		return t.exceedsOutliers(change, cells[0].Bytes, regressionOutlierFactor)
	}
	changes := make([]float64, len(cells))
	for i, c := range cells {
		changes[i] = c.change()
	}
	slices.Sort(changes)
	withoutWorst := mean(changes[:len(changes)-dropped])
	return withoutWorst > t.threshold/2 && withoutWorst > change.margin/2
}

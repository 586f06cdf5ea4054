package measure

import (
	"slices"
	"strconv"
	"time"

	"gonum.org/v1/gonum/stat"

	"ncclbench/internal/base/stats"
	"ncclbench/internal/collective"
	"ncclbench/internal/result"
)

// row is the result of group number g, given every rank's summary.
func (t *judged) row(g int, summaries []summary) result.Row {
	group, shape, m := t.Groups.List[g], t.shapes[g], t.method
	times := stats.Summarize(t.samples[g])
	row := result.Row{
		Case:  result.Case{Series: t.Name(), Placement: t.Placement(), Bytes: shape.Bytes},
		Ranks: len(group.Ranks), Count: shape.Count, Time: short(times.Median), Mean: short(times.Mean), Worst: short(times.Max),
		Iterations: t.iterations, Stop: t.stop, Check: result.Unchecked,
		RankTimes: make([]float32, 0, len(group.Ranks)),
	}
	row.Group = group.Color
	for _, sample := range t.samples[g] {
		row.Samples = append(row.Samples, float32(sample))
	}
	if len(row.Samples) > 1 {
		row.Low, row.High = short(times.Low), short(times.High)
	}
	if !t.DoesNothing(shape) {
		alg, bus := shape.Bandwidth(row.Time)
		row.AlgBW, row.BusBW = new(short(alg)), new(short(bus))
	}
	if m.Checks > 0 && t.Checkable() {
		row.Check = result.Correct
		row.Verified.Timed = int64(summaries[group.Ranks[0]].verifiedTimed)
		row.Verified.Operations = row.Verified.Timed + int64(m.Checks)
	}
	row.Fault, row.WrongElements = firstWrongData(summaries, group.Ranks)
	if row.Fault != nil {
		row.Check = result.Wrong
	}
	if m.CPUTime {
		row.CPUTime = short(stats.Median(t.cpu[g]))
	}
	if m.Timestamps {
		row.Finished = time.Now().Truncate(time.Second)
	}
	if m.RankSummary && t.Collective == collective.AllToAllV {
		row.RankBytes = rankBytes(shape)
	}

	var each [][]float32
	for _, rank := range group.Ranks {
		s := summaries[rank]
		row.FirstCall, row.RankTimes = max(row.FirstCall, float64(s.firstCall)), append(row.RankTimes, s.median)
		row.Verified.Bytes += s.verifiedBytes
		if s.rare == nil {
			continue
		}
		if s.rare.Choice != nil {
			row.Choice = s.rare.Choice
		}
		each = append(each, s.rare.Each)
	}
	if row.FirstCall = short(row.FirstCall); m.Tail {
		row.Tail = tail(each, m.TailSkip)
	}
	return row
}

func rankBytes(shape *collective.Shape) [][2]int64 {
	bytes := make([][2]int64, shape.Ranks)
	for rank := range bytes {
		layout := shape.Layout(rank)
		bytes[rank] = [2]int64{collective.Elements(layout.Inputs) * shape.ElementSize, collective.Elements(layout.Outputs) * shape.ElementSize}
	}
	return bytes
}

// tail describes each rank's single iterations, after the first skip.
func tail(each [][]float32, skip int) *result.Tail {
	slowest := result.SlowestOfEach(each)
	var sorted []float64
	for _, took := range slowest[skip:] {
		sorted = append(sorted, short(float64(took)))
	}
	slices.Sort(sorted)
	mean, stdev := stat.PopMeanStdDev(sorted, nil)
	return &result.Tail{
		Min: sorted[0], P50: sorted[len(sorted)/2], P95: stats.Percentile(sorted, 95), P99: stats.Percentile(sorted, 99), Max: sorted[len(sorted)-1],
		Mean: short(mean), Stdev: short(stdev), Times: slowest, RankTimes: each,
	}
}

// short keeps seven digits, which is all that the clock gives, so that files stay small.
func short(value float64) float64 {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(value, 'e', 6, 64), 64) // it reads its own output
	return rounded
}

package text

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"ncclbench/internal/base/console"
	"ncclbench/internal/base/exit"
	"ncclbench/internal/base/units"
	"ncclbench/internal/result"
)

// digest is what the lines below a table need, gathered in constant memory.
type digest struct {
	// peak has the highest busbw, and smallest the fewest bytes, among rows that moved data between ranks.
	peak, smallest              *result.Row
	rows, wrong, checked        int
	unsettled, stalled, inTrees bool
	severalSeries               bool
}

func (d *digest) add(rows []result.Row) {
	for _, row := range rows {
		d.rows++
		if row.Check == result.Wrong {
			d.wrong++
		}
		if row.Check != result.Unchecked {
			d.checked++
		}
		if !row.Moved() || row.BusBW == nil {
			continue
		}
		d.unsettled, d.stalled = d.unsettled || row.Stop == result.OutOfBudget, d.stalled || row.Stalled()
		if c := row.Choice; c != nil && (strings.Contains(c.Algorithm, "Tree") || strings.Contains(c.Algorithm, "NVLS")) {
			d.inTrees = true
		}
		if row.Ranks == 1 { // a rank that a split left alone only copies
			continue
		}
		d.severalSeries = d.severalSeries || d.peak != nil && d.peak.Series != row.Series
		if d.peak == nil || *row.BusBW > *d.peak.BusBW {
			d.peak = &row
		}
		if d.smallest == nil || row.Bytes < d.smallest.Bytes {
			d.smallest = &row
		}
	}
}

// closing returns the lines below the tables. The last holds the verdict.
func (d *digest) closing(run *result.Run) []string {
	lines := Skipped(run)
	when := func(holds bool, format string, args ...any) {
		if holds {
			lines = append(lines, console.Printable(fmt.Sprintf(format, args...)))
		}
	}
	when(d.unsettled, "%s not settled to ±%g%% within its time; --max-time allows more.", unsettledMark, 100*run.Method.Precision)
	when(d.stalled, "%s stalls: the mean is over %.0f%% above the median.", stalledMark, 100*(result.StallRatio-1))
	when(d.inTrees, "Busbw assumes a ring's traffic; Tree and NVLS put less on the slowest link, so their busbw can exceed its line rate.")
	if m := run.Memory; m != nil {
		when(true, "Memory a rank: communicator %s, buffers %s, collectives %s.", units.Bytes(m.Communicator), units.Bytes(m.Buffers), units.Bytes(m.Collectives))
	}
	if s := run.Soak; s != nil && s.Worst >= 0 && s.Worst < len(s.Intervals) {
		worst := s.Intervals[s.Worst]
		when(true, "Soak: %s, drift %+.1f%% in time from the first interval to the last.", units.Count(s.Cycles, "cycle"), s.DriftPercent)
		when(true, "Worst interval: %.0f s to %.0f s, %+.1f%% against the first cycle; most of all %s, %+.1f%%.",
			worst.StartSeconds, worst.EndSeconds, worst.ChangePercent, worst.WorstCase, worst.WorstChangePercent)
		if len(s.Stalls) > 0 {
			longest := slices.MaxFunc(s.Stalls, func(a, b result.Stall) int { return cmp.Compare(a.Seconds, b.Seconds) })
			when(true, "Stalls: %d, which lost %.2f s in all. The longest lost %.2f s at %s, in %s.",
				s.StallCount, s.StallSeconds, longest.Seconds, longest.At.Format(time.TimeOnly), longest.Case)
		}
	}
	if s := run.Setup; s != (result.Setup{}) {
		when(true, "Set-up: MPI %.2f s, devices %.2f s, communicator %.2f s, buffers %.2f s; slowest first call %s.",
			s.MPI, s.Device, s.Communicator, s.Buffers, units.Micros(slowestFirstCall(run)))
	}
	when(true, "%s %s", d.speed(run), d.verdict(run))
	return lines
}

func slowestFirstCall(run *result.Run) (slowest float64) {
	for i := range run.Results {
		slowest = max(slowest, run.Results[i].FirstCall)
	}
	return slowest
}

func (d *digest) speed(run *result.Run) string {
	if len(run.Ranks) > 0 && len(run.Groups()) == len(run.Ranks) {
		return "With one rank nothing was communicated; these are local copies."
	}
	if d.peak == nil {
		return "No data was moved."
	}
	at := func(row *result.Row) string {
		if d.severalSeries {
			return fmt.Sprintf("%s (%s)", units.Bytes(row.Bytes), row.Series)
		}
		return units.Bytes(row.Bytes)
	}
	return fmt.Sprintf("Peak busbw %s GB/s at %s; latency %s at %s.", units.Number(*d.peak.BusBW), at(d.peak), units.Micros(d.smallest.Time), at(d.smallest))
}

func (d *digest) verdict(run *result.Run) string {
	switch {
	case d.wrong > 0:
		return fmt.Sprintf("FAILED: wrong data in %d of %s.", d.wrong, units.Count(d.rows, "row"))
	case run.WrongData != "":
		return "FAILED: wrong data in a row that was not finished."
	case run.ExitCode == exit.BadVerdict:
		return "FAILED: a floor was not met."
	case run.Status != result.OK:
		return fmt.Sprintf("INCOMPLETE: the run ended with status %s.", run.Status)
	case d.checked == 0:
		return "Data was not checked."
	case run.Verified.Operations > 0:
		return fmt.Sprintf("The data was right in %s.", run.Verified)
	}
	return fmt.Sprintf("All %d checks passed.", d.checked)
}

package nccltests

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"
	"time"

	"ncclbench/internal/base/units"
	"ncclbench/internal/result"
)

// TextWriter prints a run as nccl-tests would, with a header and a footer around each collective.
//
// Scripts scrape this output with loose patterns. No line of ours may start
// with a digit, or hold "bandwidth", " on ", "FAILED" or "out-of-place".
type TextWriter struct {
	w   io.Writer
	out bytes.Buffer

	// collective is that of the open section, and the rest is what its footer needs.
	collective string
	mean       *result.MeanBusBW
	wrong      int
}

// NewTextWriter returns a writer that has the methods of a result.View.
func NewTextWriter(w io.Writer) *TextWriter { return &TextWriter{w: w} }

// Begin does nothing: a section's header names its collective, which its first row gives.
func (*TextWriter) Begin(*result.Run) error { return nil }

// Rows prints one line for each size.
func (t *TextWriter) Rows(run *result.Run, rows []result.Row) error {
	for _, line := range result.MergedLines(rows, run.Method.Across) {
		if name := line.First().Collective; name != t.collective {
			t.footer(run, true)
			t.header(run, name)
		}
		t.line(run.Method, line)
	}
	return t.flush()
}

// End prints the footer.
func (t *TextWriter) End(run *result.Run) error {
	if t.collective == "" && run.Method.Threads > 0 {
		t.header(run, "collective")
	}
	t.footer(run, ranToItsEnd(run))
	return t.flush()
}

func (t *TextWriter) printf(format string, args ...any) { fmt.Fprintf(&t.out, format, args...) }

func (t *TextWriter) flush() error {
	_, err := t.out.WriteTo(t.w)
	return err
}

// oneWord keeps a name from a file, or from the environment, from adding fields or lines.
func oneWord(text string) string { return strings.Join(strings.Fields(text), "_") }

func (t *TextWriter) header(run *result.Run, collective string) {
	t.collective, t.mean, t.wrong = collective, result.NewMeanBusBW(run.Method.Across), 0
	m := run.Method
	t.printf("# %s version %s nccl-library=%d backend=%s\n",
		oneWord(cmp.Or(run.Tool, "ncclbench")), oneWord(cmp.Or(run.Version, "unknown")), versionCode(run.Libraries.NCCL.Version), oneWord(run.Backend))
	t.printf("# Collective test starting: %s\n", oneWord(programFor(run, collective)))
	step := fmt.Sprintf("%d(bytes)", m.StepBytes)
	if m.StepFactor > 1 {
		step = fmt.Sprintf("%d(factor)", m.StepFactor)
	}
	t.printf("# nThread %d nGpus %d minBytes %d maxBytes %d step: %s warmup iters: %d iters: %d agg iters: %d validation: %d graph: %d unalign: %d\n",
		m.Threads, m.GPUsPerThread, m.MinBytes, m.MaxBytes, step, m.Warmups, m.Iterations, m.Aggregate, m.Checks, m.GraphLaunches, m.Unalign)
	for _, remark := range []struct {
		holds bool
		text  string
	}{
		{m.Statistic == result.Median, "Each time is the median of batches whose length adapts, so iters is 0"},
		{m.Blocking == result.WaitAndBarrier, "Blocking Enabled: a wait and barrier follow each inner iteration"},
		{m.Blocking == result.WaitOnly, "Blocking Enabled: a wait follows each inner iteration, with no barrier"},
		{m.Blocking == result.UntimedBarrier, "Blocking Enabled: a wait and barrier follow each outer iteration; the barrier is not timed"},
		{run.SharedGPU, "Ranks share a GPU, so these figures describe no interconnect"},
		{len(run.Ranks) == 1, "With one rank, nothing is communicated"},
	} {
		if remark.holds {
			t.printf("# %s\n", remark.text)
		}
	}
	t.printf("#\n# Using devices\n")
	for _, rank := range run.Ranks {
		index, pci, name := deviceOf(rank)
		t.printf("#  Rank %2d Group %2d Pid %6d on %10s device %2d [%s] %s\n",
			rank.Rank, rank.Group, rank.PID, oneWord(rank.Host), index, oneWord(pci), strings.Join(strings.Fields(name), " "))
	}
	t.columnHeads(m)
}

func (t *TextWriter) columnHeads(m result.Method) {
	const front, placement, tail = "# %10s  %12s  %8s  %6s  %6s", "  %7s  %6s  %6s  %6s", "  %7s  %7s  %7s  %7s"
	timeName := "time"
	if m.CPUTime {
		timeName = "cputime"
	}
	names, measures := fmt.Sprintf(placement, timeName, "algbw", "busbw", "#wrong"), fmt.Sprintf(placement, "(us)", "(GB/s)", "(GB/s)", "")
	if m.Tail {
		names += fmt.Sprintf(tail, "i_min", "i_max", "i_p99", "i_cv%")
		measures += fmt.Sprintf(tail, "(us)", "(us)", "(us)", "(%)")
	}
	var stampName, stampForm string
	if m.Timestamps {
		stampName, stampForm = fmt.Sprintf("%19s", "timestamp"), "  %Y-%m-%d %H:%M:%S"
	}
	t.printf("#\n"+front+"%23s%*s          \n", "", "", "", "", "", "out-of-place", len(names)-2, "in-place")
	t.printf(front+"%s%s %s\n", "size", "count", "type", "redop", "root", names, names, stampName)
	t.printf(front+"%s%s %s\n", "(B)", "(elements)", "", "", "", measures, measures, stampForm)
}

func (t *TextWriter) line(m result.Method, line result.Line) {
	first := line.First()
	t.mean.AddLine(line)
	t.printf(" %11d  %12d  %8s  %6s  %6d", first.Bytes, first.Count, oneWord(first.Type), oneWord(redopColumn(first)), first.Root)
	t.placement(m, line.Out)
	t.placement(m, line.In)
	if m.Timestamps {
		t.printf("%21s", first.Finished.Format(time.DateTime))
	}
	t.printf("\n")
	if first.RankBytes != nil {
		t.printf("# NCCL_TESTS_ALLTOALLV_PRINT_SUMMARY: nranks=%d time_usec=%.2f\n", len(first.RankBytes), first.Time)
	}
	for rank, bytes := range first.RankBytes {
		alg := float64(max(bytes[0], bytes[1])) / first.Time / 1e3
		t.printf("#   rank=%d send_bytes=%d recv_bytes=%d alg_bw=%.2f bus_bw=%.2f\n",
			rank, bytes[0], bytes[1], alg, alg*(1-1/float64(len(first.RankBytes))))
	}
}

func (t *TextWriter) placement(m result.Method, row *result.Row) {
	const unknown = "N/A"
	cells, tail := []any{unknown, unknown, unknown, unknown}, []any{unknown, unknown, unknown, unknown}
	if row != nil {
		alg, bus := row.Bandwidths()
		cells = []any{fitted(row.Time, 7), fitted(alg, 6), fitted(bus, 6), unknown}
		if m.CPUTime {
			cells[0] = fitted(cmp.Or(row.CPUTime, row.Time), 7)
		}
		switch row.Check {
		case result.Wrong:
			cells[3], t.wrong = strconv.FormatInt(max(1, row.WrongElements), 10), t.wrong+1
		case result.Correct:
			cells[3] = "0"
		}
		if s := row.Tail; s != nil {
			tail = []any{fitted(s.Min, 7), fitted(s.Max, 7), fitted(s.P99, 7), fitted(variation(s), 7)}
		}
	}
	t.printf("  %7s  %6s  %6s  %6s", cells...)
	if m.Tail {
		t.printf("  %7s  %7s  %7s  %7s", tail...)
	}
}

// variation is the coefficient of variation, in percent.
func variation(tail *result.Tail) float64 {
	if tail.Mean == 0 {
		return 0
	}
	return 100 * tail.Stdev / tail.Mean
}

// fitted drops decimals to fit a width, and overflows it rather than use an exponent.
func fitted(value float64, width int) string {
	for decimals := 2; ; decimals-- {
		if text := strconv.FormatFloat(value, 'f', decimals, 64); len(text) <= width || decimals == 0 {
			return text
		}
	}
}

// footer closes the open section. One that was cut short gets no verdict, which a script would take for a pass.
func (t *TextWriter) footer(run *result.Run, complete bool) {
	if t.collective == "" {
		return
	}
	if !complete {
		t.printf("# The run was cut short, with status %s\n", oneWord(string(run.Status)))
		return
	}
	verdicts := map[bool]string{true: "OK", false: "FAILED"}
	var floorVerdict string
	if floor := run.Method.MinMeanBusBW; floor > 0 {
		floorVerdict = verdicts[t.mean.Reaches(floor)]
	}
	mean := t.mean.Value()
	decimals := 0
	if mean > 0 {
		decimals = max(0, 5-int(math.Floor(math.Log10(mean)))) // six digits in all
	}
	t.printf("# Out of bounds values : %d %s\n", t.wrong, verdicts[t.wrong == 0])
	t.printf("# Avg bus bandwidth    : %.*f %s\n", decimals, mean, floorVerdict)
	if run.Method.Checks == 0 {
		t.printf("# Nothing was checked (-c 0)\n")
	}
	t.printf("#\n# Collective test concluded: %s\n", oneWord(programFor(run, t.collective)))
	if m := run.Memory; m != nil {
		t.printf("# GPU memory usage     : Initialization %s | User-Allocated %s | Collective %s | Total  %s\n",
			memoryText(m.Communicator), memoryText(m.Buffers), memoryText(m.Collectives), memoryText(m.Communicator+m.Buffers+m.Collectives))
	}
	t.printf("#\n\n")
}

// memoryText writes powers of 1024 as KB, MB and GB, as nccl-tests does.
func memoryText(bytes int64) string { return strings.Replace(units.Bytes(bytes), "iB", "B", 1) }

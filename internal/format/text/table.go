package text

import (
	"bytes"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/olekukonko/tablewriter/tw"

	"ncclbench/internal/base/console"
	"ncclbench/internal/base/exit"
	"ncclbench/internal/base/units"
	"ncclbench/internal/result"
)

// Marks after an uncertainty.
const (
	unsettledMark = "~"
	stalledMark   = "!"
)

// tableView prints rows as they come, so its columns have fixed widths.
type tableView struct {
	w   io.Writer
	out bytes.Buffer

	isSplit bool
	// open is the first row of the table being printed, and columns are that table's.
	open    *result.Row
	columns []column
	pending [][]string
	digest  digest
}

type column struct {
	// span names the run of columns that this one starts.
	span, name, unit string
	// width is negative for a column of words, which is aligned to the left.
	width int
	cell  func(result.Line) string
}

func newTable(w io.Writer) result.View { return &tableView{w: w} }

func (v *tableView) Begin(run *result.Run) error {
	if len(run.Results) > 0 || len(run.Ranks) > 0 && run.ExitCode != exit.Usage {
		v.out.WriteString(strings.Join(Header(run), "\n") + "\n")
	}
	v.isSplit = len(run.Groups()) > 1
	return v.flush()
}

func (v *tableView) Rows(run *result.Run, rows []result.Row) error {
	v.digest.add(rows)
	for _, line := range result.Lines(rows) {
		first := *line.First()
		if first.Group = 0; v.open == nil || v.open.Series != first.Series || v.open.Cycle != first.Cycle {
			if err := v.flush(); err != nil {
				return err
			}
			v.open = &first
			v.startTable(run.Method, line)
		}
		v.print(func(c column) string { return c.cell(line) })
	}
	return v.flush()
}

func (v *tableView) End(run *result.Run) error {
	if len(run.Results) > 0 {
		v.out.WriteString("\n" + strings.Join(v.digest.closing(run), "\n") + "\n")
	}
	return v.flush()
}

// flush lays out the pending rows beneath a hidden one that holds the columns open, and writes everything.
func (v *tableView) flush() error {
	if v.pending != nil {
		var ruler []string
		var alignment tw.Alignment
		for _, c := range v.columns {
			ruler, alignment = append(ruler, strings.Repeat("-", max(c.width, -c.width))), append(alignment, tw.AlignRight)
			if c.width < 0 {
				alignment[len(alignment)-1] = tw.AlignLeft
			}
		}
		lines, err := layOut(alignment, append([][]string{ruler}, v.pending...))
		if err != nil {
			return err
		}
		v.out.WriteString(strings.Join(lines[1:], ""))
		v.pending = nil
	}
	_, err := v.out.WriteTo(v.w)
	return err
}

func (v *tableView) print(text func(column) string) {
	cells := make([]string, len(v.columns))
	for i, c := range v.columns {
		cells[i] = text(c)
	}
	v.pending = append(v.pending, cells)
}

func (v *tableView) startTable(m result.Method, line result.Line) {
	v.columns = nil
	add := func(name string, width int, cell func(*result.Row) string) {
		v.columns = append(v.columns, column{name: name, width: width, cell: func(l result.Line) string { return cell(l.First()) }})
	}
	add("size", 9, func(r *result.Row) string { return units.Bytes(r.Bytes) })
	add("count", 10, func(r *result.Row) string { return strconv.FormatInt(r.Count, 10) })
	if v.isSplit {
		add("group", 5, func(r *result.Row) string { return strconv.Itoa(r.Group) })
	}
	if line.Out != nil {
		v.columns = append(v.columns, placementColumns(m, result.OutOfPlace, func(l result.Line) *result.Row { return l.Out })...)
	}
	if line.In != nil {
		v.columns = append(v.columns, placementColumns(m, result.InPlace, func(l result.Line) *result.Row { return l.In })...)
	}
	v.columns = append(v.columns, column{name: "check", width: -9, cell: checkCell})
	if m.Timestamps {
		add("finished", -19, func(r *result.Row) string { return r.Finished.Format(time.DateTime) })
	}
	if m.Explain {
		v.columns = append(v.columns, column{name: "NCCL's choice", unit: "algorithm/protocol ×channels", width: -1, cell: choiceCell})
	}

	title := v.open.Series.String()
	if m.Cycles != 1 && m.Threads > 0 || v.open.Cycle > 0 {
		title += fmt.Sprint(", cycle ", v.open.Cycle+1)
	}
	fmt.Fprintf(&v.out, "\n%s\n", console.Printable(title))
	var spans string
	for offset, i := 0, 0; i < len(v.columns); i++ {
		if c := v.columns[i]; c.span != "" {
			spans = fmt.Sprintf("%-*s%s", offset+c.width+1-len(c.name), spans, c.span)
		}
		offset += 2 + max(v.columns[i].width, -v.columns[i].width)
	}
	v.out.WriteString(spans + "\n")
	v.print(func(c column) string { return c.name })
	v.print(func(c column) string { return c.unit })
}

func placementColumns(m result.Method, placement result.Placement, pick func(result.Line) *result.Row) (columns []column) {
	add := func(name, unit string, width int, cell func(*result.Row) string) {
		columns = append(columns, column{name: name, unit: unit, width: width, cell: func(line result.Line) string {
			if row := pick(line); row != nil {
				return cell(row)
			}
			return "-"
		}})
	}
	bandwidth := func(row *result.Row, value *float64) string {
		if !row.Moved() || value == nil {
			return "-"
		}
		return units.Number(*value)
	}
	add("time", "µs", 8, func(r *result.Row) string { return units.Number(r.Time) })
	if m.Statistic == result.Median {
		add("±  ", "%  ", 5, uncertaintyCell)
	}
	add("algbw", "GB/s", 6, func(r *result.Row) string { return bandwidth(r, r.AlgBW) })
	add("busbw", "GB/s", 6, func(r *result.Row) string { return bandwidth(r, r.BusBW) })
	if m.CPUTime {
		add("cpu", "µs", 6, func(r *result.Row) string { return units.Number(r.CPUTime) })
	}
	for i, name := range []string{"p50", "p99", "max"} {
		if m.Tail {
			add(name, "µs", 7, func(r *result.Row) string {
				if r.Tail == nil || r.Tail.P50 == 0 && i == 0 {
					return "-"
				}
				return units.Number([]float64{r.Tail.P50, r.Tail.P99, r.Tail.Max}[i])
			})
		}
	}
	columns[0].span = string(placement)
	return columns
}

func uncertaintyCell(row *result.Row) string {
	if row.High == 0 && row.Stop == result.OutOfBudget { // it is one slow batch
		return fmt.Sprintf("%-2s", unsettledMark)
	}
	if row.High == 0 {
		return ""
	}
	var marks string
	if row.Stop == result.OutOfBudget {
		marks += unsettledMark
	}
	if row.Stalled() {
		marks += stalledMark
	}
	decimals := 1
	if row.Uncertainty() >= 0.0995 {
		decimals = 0
	}
	return fmt.Sprintf("%.*f%-2s", decimals, 100*row.Uncertainty(), marks)
}

func checkCell(line result.Line) string {
	check := line.First().Check
	if line.In != nil && line.In.Check == result.Wrong || check == result.Wrong {
		return "WRONG"
	}
	return console.Printable(string(check))
}

func choiceCell(line result.Line) string {
	text := line.First().Choice.String()
	if line.In != nil && line.In.Choice.String() != text {
		text += "; in place " + line.In.Choice.String()
	}
	return console.Printable(text)
}

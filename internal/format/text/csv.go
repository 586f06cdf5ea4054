package text

import (
	"encoding/csv"
	"io"
	"strconv"
	"strings"

	"ncclbench/internal/base/console"
	"ncclbench/internal/result"
)

// csvView prints a record for each row, under the names of the result file.
type csvView struct {
	out *csv.Writer
	// launch counts runs from 1. The other fields describe the current one.
	launch int
	hosts  []string
}

func newCSV(w io.Writer) result.View { return &csvView{out: csv.NewWriter(w)} }

var csvHeader = []string{
	"collective", "type", "op", "root", "skew", "group", "cycle", "placement", "bytes", "count",
	"time_us", "algbw_gb_s", "busbw_gb_s", "check", "wrong_elements", "low_us", "high_us", "mean_us", "worst_us",
	"cpu_time_us", "p99_us", "nccl_choice", "launch", "backend", "nccl", "ranks", "hosts", "first_host",
}

func (*csvView) joinsRuns() {}

func (v *csvView) Begin(run *result.Run) error {
	v.hosts = run.Hosts()
	if v.launch++; v.launch > 1 {
		return nil
	}
	return v.out.WriteAll([][]string{csvHeader})
}

func (v *csvView) Rows(run *result.Run, rows []result.Row) error {
	firstHost := ""
	if len(v.hosts) > 0 {
		firstHost = v.hosts[0]
	}
	launch := []string{
		strconv.Itoa(v.launch), csvText(run.Backend), csvText(run.Libraries.NCCL.Version),
		csvMeasured(float64(len(run.Ranks))), csvMeasured(float64(len(v.hosts))), csvText(firstHost),
	}
	for i := range rows {
		_ = v.out.Write(append(csvRow(&rows[i]), launch...)) // kept for Error
	}
	v.out.Flush()
	return v.out.Error()
}

func (*csvView) End(*result.Run) error { return nil }

func csvRow(row *result.Row) []string {
	whole := func(n int64) string { return strconv.FormatInt(n, 10) }
	p99, choice := "", ""
	if row.Tail != nil {
		p99 = csvMeasured(row.Tail.P99)
	}
	if row.Choice != nil {
		choice = csvText(row.Choice.String())
	}
	return []string{
		csvText(row.Collective), csvText(row.Type), csvText(row.Op), strconv.Itoa(row.Root), csvText(row.Skew),
		strconv.Itoa(row.Group), strconv.Itoa(row.Cycle), string(row.Placement), whole(row.Bytes), whole(row.Count),
		csvNumber(&row.Time), csvNumber(row.AlgBW), csvNumber(row.BusBW), string(row.Check), whole(row.WrongElements),
		csvMeasured(row.Low), csvMeasured(row.High), csvMeasured(row.Mean), csvMeasured(row.Worst),
		csvMeasured(row.CPUTime), p99, choice,
	}
}

func csvNumber(value *float64) string {
	if value == nil {
		return ""
	}
	return strconv.FormatFloat(*value, 'f', -1, 64)
}

// csvMeasured is for values in which zero means that none was recorded.
func csvMeasured(value float64) string {
	if value == 0 {
		return ""
	}
	return csvNumber(&value)
}

// csvText keeps a spreadsheet from running text as a formula, even one that splits fields at semicolons.
func csvText(text string) string {
	parts := strings.Split(console.Printable(text), ";")
	for i, part := range parts {
		if strings.IndexAny(strings.TrimLeft(part, ` "`), "=+-@") == 0 {
			parts[i] = "'" + part
		}
	}
	return strings.Join(parts, ";")
}

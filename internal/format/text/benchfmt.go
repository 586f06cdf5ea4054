package text

import (
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/perf/benchfmt"

	"ncclbench/internal/base/console"
	"ncclbench/internal/result"
)

// benchView prints Go's benchmark format, for benchstat. A row is one line, not a
// line for each of its samples, so that benchstat too counts launches as evidence.
type benchView struct {
	w      io.Writer
	out    *benchfmt.Writer
	config []benchfmt.Config
}

func newBenchfmt(w io.Writer) result.View { return &benchView{w: w, out: benchfmt.NewWriter(w)} }

func (*benchView) joinsRuns() {}

// Begin keeps versions out of the configuration: benchstat only compares results
// whose configuration is equal, and a version is what people compare across.
func (v *benchView) Begin(run *result.Run) error {
	v.config = []benchfmt.Config{{Key: "backend", Value: []byte(benchWord(run.Backend)), File: true}}
	if len(run.Ranks) > 0 {
		v.config = append(v.config, benchfmt.Config{Key: "ranks", Value: []byte(strconv.Itoa(len(run.Ranks))), File: true})
	}
	return v.comment(Header(run)...)
}

func (v *benchView) Rows(_ *result.Run, rows []result.Row) error {
	for i := range rows {
		if err := v.row(&rows[i]); err != nil {
			return err
		}
	}
	return nil
}

func (v *benchView) row(row *result.Row) error {
	switch {
	case row.Check == result.Wrong:
		return v.comment("wrong data, left out: " + row.String())
	case !row.Moved():
		return nil
	}
	values := []benchfmt.Value{{Value: row.Time * 1e3, Unit: "ns/op"}, {Value: *row.AlgBW, Unit: "algbw-GB/s"}}
	if *row.BusBW > 0 { // a zero has no geometric mean
		values = append(values, benchfmt.Value{Value: *row.BusBW, Unit: "busbw-GB/s"})
	}
	if *row.AlgBW == 0 {
		values = values[:1]
	}
	return v.out.Write(&benchfmt.Result{Config: v.config, Name: benchName(row), Iters: max(1, row.Iterations), Values: values})
}

func (v *benchView) End(run *result.Run) error {
	if run.Status == result.OK {
		return nil
	}
	return v.comment(fmt.Sprintf("status %s: %s", run.Status, run.Reason))
}

func (v *benchView) comment(lines ...string) error {
	for _, line := range lines {
		if _, err := fmt.Fprintln(v.w, "#", console.Printable(line)); err != nil {
			return err
		}
	}
	return nil
}

func benchName(row *result.Row) benchfmt.Name {
	collective := benchWord(row.Collective)
	name := strings.ToUpper(collective[:min(1, len(collective))]) + collective[min(1, len(collective)):]
	add := func(key string, value any, present bool) {
		if present {
			name += "/" + key + "=" + benchWord(fmt.Sprint(value))
		}
	}
	add("type", row.Type, true)
	add("op", row.Op, row.Op != result.NoOp)
	add("root", row.Root, row.Root != result.NoRoot)
	add("skew", row.Skew, row.Skew != "")
	add("group", row.Group, row.Group != 0)
	add("placement", row.Placement, true)
	add("bytes", row.Bytes, true)
	return benchfmt.Name(name)
}

// benchWord keeps text inside one part of a name.
func benchWord(text string) string {
	return strings.Map(func(r rune) rune {
		if r <= ' ' || r >= unicode.MaxASCII || r == '/' {
			return '_'
		}
		return r
	}, text)
}

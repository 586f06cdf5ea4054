package text

import (
	"io"
	"maps"
	"slices"

	"ncclbench/internal/result"
)

// formats maps each value of --format to the function that makes its view.
var formats = map[string]func(io.Writer) result.View{
	"table":      newTable,
	"nccl-tests": newNCCLTests,
	"csv":        newCSV,
	"markdown":   newMarkdown,
	"benchfmt":   newBenchfmt,
	"json":       newJSON,
}

// Formats lists the values of --format.
func Formats() []string { return slices.Sorted(maps.Keys(formats)) }

// New returns the view for one of Formats.
func New(format string, w io.Writer) result.View { return formats[format](w) }

// Show prints a finished run.
func Show(view result.View, run *result.Run) error {
	if err := view.Begin(run); err != nil {
		return err
	}
	if err := view.Rows(run, run.Results); err != nil {
		return err
	}
	return view.End(run)
}

func newJSON(w io.Writer) result.View {
	return result.AtEnd(func(run *result.Run) error { return run.Write(w) })
}

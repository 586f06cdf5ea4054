// Package report shows results. Every format is a View, which serves a live
// sweep and a saved file alike.
package report

import (
	"io"
	"maps"
	"slices"

	"ncclbench/internal/result"
)

// A View prints one run as it unfolds. Each method is passed the run so far.
type View interface {
	// Begin is called once, when everything but the rows and the ending is known.
	Begin(run *result.Run) error
	// Rows is called with rows as they finish. Both placements of a size arrive together.
	Rows(run *result.Run, rows []result.Row) error
	// End is called once, however the run ended.
	End(run *result.Run) error
}

var formats = map[string]func(io.Writer) View{
	"table":      newTable,
	"nccl-tests": newPeerView,
	"csv":        newCSV,
	"markdown":   newMarkdown,
	"benchfmt":   newBenchfmt,
	"json":       newJSON,
}

// Formats lists the values of --format.
func Formats() []string { return slices.Sorted(maps.Keys(formats)) }

// New returns the view for one of Formats.
func New(format string, w io.Writer) View { return formats[format](w) }

// Show prints a finished run.
func Show(view View, run *result.Run) error {
	if err := view.Begin(run); err != nil {
		return err
	}
	if err := view.Rows(run, run.Results); err != nil {
		return err
	}
	return view.End(run)
}

// AtEnd is a view that shows nothing until the run has ended.
type AtEnd func(*result.Run) error

// Begin implements View.
func (AtEnd) Begin(*result.Run) error { return nil }

// Rows implements View.
func (AtEnd) Rows(*result.Run, []result.Row) error { return nil }

// End implements View.
func (show AtEnd) End(run *result.Run) error { return show(run) }

func newJSON(w io.Writer) View { return AtEnd(func(run *result.Run) error { return run.Write(w) }) }

package main

import (
	"io"

	"ncclbench/internal/format/text"
	"ncclbench/internal/result"
	"ncclbench/internal/verdict"
)

// verdictFormats are the output formats of smoke, diagnose and tune.
var verdictFormats = []string{"table", "json"}

// printVerdict prints a verdict as JSON if the format is "json", and otherwise with writeText.
func printVerdict[V any](
	stdout io.Writer, format string, v V, writeText func(io.Writer, V) error,
) error {
	if format == "json" {
		return text.WriteJSON(stdout, v)
	}
	return writeText(stdout, v)
}

// saveAndShowVerdict sets up a job whose outcome is a verdict. While the job runs, --save writes
// the verdict so far instead of a result file. When the job ends, show gets the final verdict.
func saveAndShowVerdict[V interface{ Measured() bool }](
	f *jobFlags, judge func(*result.Run, verdict.Envelope) V, show func(V) error,
) {
	verdictOf := func(run *result.Run) V {
		return judge(run, verdict.EnvelopeOf(run, text.Header(run)))
	}
	f.Document = func(run *result.Run) (func(io.Writer) error, bool) {
		v := verdictOf(run)
		write := func(w io.Writer) error { return text.WriteJSON(w, v) }
		return write, v.Measured()
	}
	showFinal := func(run *result.Run) error { return show(verdictOf(run)) }
	f.Views = []result.View{result.AtEnd(showFinal)}
}

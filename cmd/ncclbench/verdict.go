package main

import (
	"io"

	"ncclbench/internal/format/text"
	"ncclbench/internal/result"
	"ncclbench/internal/verdict"
)

// verdictFormats are those of the commands that answer a question and print no sweep.
var verdictFormats = []string{"table", "json"}

// printVerdict prints a verdict as JSON, or in words.
func printVerdict[V any](stdout io.Writer, format string, v V, inWords func(io.Writer, V) error) error {
	if format == "json" {
		return text.WriteJSON(stdout, v)
	}
	return inWords(stdout, v)
}

// deliver has a job save a verdict in place of a result file as it goes, and show the last one.
func deliver[V interface{ Measured() bool }](
	f *jobFlags, judge func(*result.Run, verdict.Envelope) V, show func(V) error,
) {
	verdictOf := func(run *result.Run) V { return judge(run, verdict.EnvelopeOf(run, text.Header(run))) }
	f.Document = func(run *result.Run) (func(io.Writer) error, bool) {
		v := verdictOf(run)
		return func(w io.Writer) error { return text.WriteJSON(w, v) }, v.Measured()
	}
	f.Views = []result.View{result.AtEnd(func(run *result.Run) error { return show(verdictOf(run)) })}
}

package main

import (
	"io"

	"ncclbench/internal/report"
	"ncclbench/internal/result"
)

// verdictFormats are those of the commands that answer a question and print no sweep.
var verdictFormats = []string{"table", "json"}

// A verdict is what a command prints and saves in place of a result file.
type verdict interface {
	Measured() bool
	WriteText(io.Writer) error
}

func (f *jobFlags) print(stdout io.Writer, v verdict) error {
	if f.format == "json" {
		return report.WriteJSON(stdout, v)
	}
	return v.WriteText(stdout)
}

// deliver has a job save the verdict that draw makes of it as it goes, and show the last one.
func deliver[V verdict](f *jobFlags, draw func(*result.Run) V, show func(V) error) {
	f.Document = func(run *result.Run) (func(io.Writer) error, bool) {
		v := draw(run)
		return func(w io.Writer) error { return report.WriteJSON(w, v) }, v.Measured()
	}
	f.Views = []report.View{report.AtEnd(func(run *result.Run) error { return show(draw(run)) })}
}

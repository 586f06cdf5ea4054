// Package console is the one place that writes to standard error.
//
// Standard output holds only the result, in the format that the user chose. Everything else that
// the user sees comes through here: progress, notes and the final error.
package console

import (
	"fmt"
	"os"
	"strings"
	"unicode"

	"ncclbench/internal/base/exit"
)

// Progress says how far long work has come.
func Progress(format string, args ...any) { writeLine(fmt.Sprintf(format, args...)) }

// Note tells the user something that does not stop the run.
func Note(text string) { writeLine("note: " + text) }

// Error prints an error under the program's name. An error that only sets the exit code prints nothing.
func Error(err error) {
	if exit.HasMessage(err) {
		writeLine("ncclbench: " + err.Error())
	}
}

func writeLine(text string) { fmt.Fprintln(os.Stderr, text) }

// Printable makes text from a file safe for a terminal, and keeps it on one line.
func Printable(text string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case unicode.IsSpace(r):
			return ' '
		case !unicode.IsGraphic(r) && !unicode.Is(unicode.Join_Control, r):
			return unicode.ReplacementChar
		}
		return r
	}, text)
}

// PrintableLines is Printable for each of several lines.
func PrintableLines(lines []string) []string {
	clean := make([]string, len(lines))
	for i, line := range lines {
		clean[i] = Printable(line)
	}
	return clean
}

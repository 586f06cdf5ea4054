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

// Progress prints a line that says how far a long task has come.
func Progress(format string, args ...any) { writeLine(fmt.Sprintf(format, args...)) }

// Note tells the user something that does not stop the run.
func Note(text string) { writeLine("note: " + text) }

// Error prints an error after the program's name.
// It prints nothing for nil, or for an error that only sets the exit code.
func Error(err error) {
	if exit.HasMessage(err) {
		writeLine("ncclbench: " + err.Error())
	}
}

func writeLine(text string) { fmt.Fprintln(os.Stderr, text) }

// Printable makes text from a file safe for a terminal. Line breaks and other white space become
// spaces. Control characters become the replacement character.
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

// PrintableLines applies Printable to each line.
func PrintableLines(lines []string) []string {
	clean := make([]string, len(lines))
	for i, line := range lines {
		clean[i] = Printable(line)
	}
	return clean
}

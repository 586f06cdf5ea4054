package report

import (
	"strings"
	"unicode"
)

// Printable makes text from a file safe for a terminal and keeps it on one line.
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

package nccltests

import (
	"bytes"
	"regexp"
	"slices"
	"strings"
)

const (
	isoStamp   = `\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d[.,\d]*(?:Z|[+-]\d\d:?\d\d)?`
	ctimeStamp = `[A-Z][a-z]{2} [A-Z][a-z]{2} [ \d]\d \d\d:\d\d:\d\d \d{4}`
)

var (
	// mpirun tags each write, so a tag can stand in the middle of a row.
	streamTag = regexp.MustCompile(`(?:` + ctimeStamp + `)?(?:\[[^\[\]]*\])*<std(?:out|err|diag)>:`)
	// In order: kubectl --timestamps and container runtimes, kubectl --prefix and MPICH, srun -l and pdsh, Compose.
	linePrefix = regexp.MustCompile(`^(?:` + isoStamp + `(?: std(?:out|err) [FP])?(?: |$)|\[[^\[\]]*\] ?|\s*[\w.-]+:(?: |$)|[\w.-]+ +\| ?)+`)
	colorCode  = regexp.MustCompile(`\x1b\[[0-9;]*[A-Za-z]`)
	// NCCL starts a message with host:pid:tid [device], sometimes after a time.
	debugOrigin = regexp.MustCompile(`(?:\[[^\[\]]*\] )?([^\s:\[\]]*):\d+:\d+ (?:\[-?\d+\])?.*$`)
	rowValue    = regexp.MustCompile(`^(?:N/A|-?\d+(?:\.\d+)?(?:e[+-]\d\d)?)`)
)

// undecorate removes what launchers and log collectors add to a line.
func undecorate(line string) string {
	if strings.Contains(line, "\x1b") {
		line = colorCode.ReplaceAllString(line, "")
	}
	if strings.Contains(line, "<std") {
		line = streamTag.ReplaceAllString(line, "")
	}
	return strings.TrimSpace(line[len(linePrefix.FindString(line)):])
}

// cutDebug splits a line at the level of one of NCCL's own messages.
func cutDebug(line []byte) (before, message []byte, found bool) {
	for _, level := range []string{" NCCL INFO ", " NCCL WARN ", " NCCL TRACE ", " NCCL CALL "} {
		if before, message, found = bytes.Cut(line, []byte(level)); found {
			break
		}
	}
	return before, message, found
}

// hasColumns reports whether text is padded like a part of a table. It spares
// the millions of plain lines in a debug log every regular expression.
func hasColumns(text []byte) bool {
	for range 3 {
		_, rest, found := bytes.Cut(text, []byte("  "))
		if !found {
			return false
		}
		text = bytes.TrimLeft(rest, " ")
	}
	return true
}

// mayMatter is false for most lines of other programs, such as the debug output
// of UCX or libfabric, and is quick to tell.
func mayMatter(line []byte) bool {
	for _, sign := range []string{"# ", "#\t", "Test ", "NCCL version", "bounds values", "bus bandwidth"} {
		if bytes.Contains(line, []byte(sign)) {
			return true
		}
	}
	numbers := 0
	for word := range bytes.FieldsSeq(line) {
		if !slices.ContainsFunc(word, func(b byte) bool { return (b < '0' || b > '9') && b != '.' && b != ',' && b != '-' }) {
			numbers++
		}
	}
	return numbers >= 4 || numbers >= 2 && hasColumns(line)
}

// beforeDebug returns the part of a row that a message interrupted. No space
// parts the row's last value from the host's name, which may start with a digit.
func beforeDebug(text string, hosts map[string]bool) string {
	match := debugOrigin.FindStringSubmatchIndex(text)
	if match == nil {
		return text
	}
	row, joined := text[:match[0]], text[match[2]:match[3]]
	if match[0] < match[2] { // a time stands between them
		return row
	}
	const longestValue = 24
	for i := range min(len(joined), longestValue) {
		if hosts[joined[i:]] {
			return row + joined[:i]
		}
	}
	return row + rowValue.FindString(joined)
}

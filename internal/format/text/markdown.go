package text

import (
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"sync"

	"ncclbench/internal/base/console"
	"ncclbench/internal/base/units"
	"ncclbench/internal/result"
)

// markdownView prints a table for each series and cycle.
type markdownView struct {
	w io.Writer
	// last is the row that the open table started with.
	last *result.Row
}

func newMarkdown(w io.Writer) result.View { return &markdownView{w: w} }

var markdownColumns = []string{
	"size", "time (µs)", "algbw (GB/s)", "busbw (GB/s)", "check", "in-place time", "algbw", "busbw", "check",
}

func (v *markdownView) Begin(run *result.Run) error {
	_, err := io.WriteString(v.w, MarkdownList(Header(run)))
	return err
}

func (v *markdownView) Rows(_ *result.Run, rows []result.Row) error {
	var out strings.Builder
	for _, line := range result.Lines(rows) {
		first := *line.First()
		if v.last == nil || v.last.Series != first.Series || v.last.Cycle != first.Cycle {
			title := first.Series.String()
			if first.Cycle > 0 {
				title += fmt.Sprint(", cycle ", first.Cycle+1)
			}
			fmt.Fprintf(&out, "\n### %s\n\n%s", markdownText(title), MarkdownHeader(markdownColumns, 0))
			v.last = &first
		}
		out.WriteString(MarkdownRow(slices.Concat([]string{units.Bytes(first.Bytes)}, markdownCells(line.Out), markdownCells(line.In))))
	}
	_, err := io.WriteString(v.w, out.String())
	return err
}

func (v *markdownView) End(run *result.Run) error {
	text := "\n**Status: " + string(run.Status) + "**"
	if run.Reason != "" {
		text += " (" + markdownText(run.Reason) + ")"
	}
	if notes := slices.Concat(run.Notes, Skipped(run)); len(notes) > 0 {
		text += "\n\n" + strings.TrimSuffix(MarkdownList(notes), "\n")
	}
	_, err := fmt.Fprintln(v.w, text)
	return err
}

func markdownCells(row *result.Row) []string {
	if row == nil {
		return make([]string, 4)
	}
	cells := []string{units.Number(row.Time), "-", "-", string(row.Check)}
	if row.Moved() {
		cells[1], cells[2] = units.Number(*row.AlgBW), units.Number(*row.BusBW)
		if spread := row.Uncertainty(); spread > 0 {
			cells[0] += fmt.Sprintf(" ±%.1f%%", 100*spread)
		}
	}
	if row.Stalled() {
		cells[0] += ", stalls"
	}
	return cells
}

// markup matches what starts emphasis, code, maths, a link, a tag or a new cell.
var markup = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile("[\\\\`*_\\[\\]|~$#!]") })

// A zero-width space keeps GitHub from making a mention or a link of plain text.
var markdownEntities = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", "@", "@&#8203;", "://", ":&#8203;//", "www.", "www&#8203;.")

func markdownText(text string) string {
	return markdownEntities.Replace(markup().ReplaceAllString(console.Printable(text), `\$0`))
}

// MarkdownList writes plain text as a list.
func MarkdownList(items []string) string {
	var out strings.Builder
	for _, item := range items {
		out.WriteString("- " + markdownText(strings.TrimSpace(item)) + "\n")
	}
	return out.String()
}

// MarkdownHeader starts a table whose first columns are words and whose others are figures.
func MarkdownHeader(names []string, words int) string {
	return MarkdownRow(names) + "|" + strings.Repeat("---|", words) + strings.Repeat("--:|", len(names)-words) + "\n"
}

// MarkdownRow writes plain text as a row of a table.
func MarkdownRow(cells []string) string {
	var out strings.Builder
	for _, cell := range cells {
		out.WriteString("| " + markdownText(cell) + " ")
	}
	return out.String() + "|\n"
}

package text

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"ncclbench/internal/base/console"
	"ncclbench/internal/base/units"
	"ncclbench/internal/verdict/compare"
)

var comparisonWriters = map[string]func(io.Writer, *compare.Comparison) error{
	"table":    writeComparisonTable,
	"markdown": writeComparisonMarkdown,
	"junit":    writeJUnit,
	"json":     func(w io.Writer, c *compare.Comparison) error { return WriteJSON(w, c) },
}

// ComparisonFormats lists the values of --format for a comparison.
func ComparisonFormats() []string { return slices.Sorted(maps.Keys(comparisonWriters)) }

// WriteComparison prints a comparison in one of ComparisonFormats.
func WriteComparison(w io.Writer, c *compare.Comparison, format string) error {
	return comparisonWriters[format](w, c)
}

// writeComparisonTable puts the verdict last, because people read the end of a CI log.
func writeComparisonTable(w io.Writer, c *compare.Comparison) error {
	var out strings.Builder
	out.WriteString(strings.Join(console.PrintableLines(c.Sides()), "\n") + "\n")
	if header, rows := c.Table(); len(rows) > 0 {
		out.WriteString("\n")
		if err := Grid(&out, header, rows); err != nil {
			return err
		}
	}
	for _, section := range ComparisonSections(c) {
		items := strings.Join(console.PrintableLines(section.Items), "\n  ")
		fmt.Fprintf(&out, "\n%s:\n  %s\n", section.Title, items)
	}
	_, err := fmt.Fprintf(w, "%s\n%s\n", out.String(), c.Headline())
	return err
}

// writeComparisonMarkdown puts the verdict first, and the table in a collapsed section.
func writeComparisonMarkdown(w io.Writer, c *compare.Comparison) error {
	const (
		maxRows     = 300 // GitHub refuses a comment of more than 65,536 characters.
		textColumns = 2
	)
	var out strings.Builder
	fmt.Fprintf(&out, "### %s\n\n%s", c.Headline(), MarkdownList(c.Sides()))
	for _, section := range ComparisonSections(c) {
		fmt.Fprintf(&out, "\n**%s**\n\n%s", section.Title, MarkdownList(section.Items))
	}
	if header, rows := c.Table(); len(rows) > 0 {
		shown := rows[:min(len(rows), maxRows)]
		fmt.Fprintf(&out, "\n<details><summary>%d of %s</summary>\n\n",
			len(shown), units.Count(len(rows), "finding"))
		out.WriteString(MarkdownHeader(header, textColumns))
		for _, row := range shown {
			out.WriteString(MarkdownRow(row))
		}
		out.WriteString("\n</details>\n")
	}
	_, err := io.WriteString(w, out.String())
	return err
}

// ComparisonSections returns the lists that explain a verdict, with long lists shortened.
func ComparisonSections(c *compare.Comparison) []compare.Section {
	sections := c.Sections()
	for i := range sections {
		sections[i].Items = shortenList(sections[i].Items)
	}
	return sections
}

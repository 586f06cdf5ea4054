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
	"table": writeComparisonTable, "markdown": writeComparisonMarkdown, "junit": writeJUnit,
	"json": func(w io.Writer, c *compare.Comparison) error { return WriteJSON(w, c) },
}

// ComparisonFormats lists the values of --format for a comparison.
func ComparisonFormats() []string { return slices.Sorted(maps.Keys(comparisonWriters)) }

// WriteComparison prints a comparison in one of ComparisonFormats.
func WriteComparison(w io.Writer, c *compare.Comparison, format string) error {
	return comparisonWriters[format](w, c)
}

// writeComparisonTable ends with the verdict, which is what the tail of a CI log shows.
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
		fmt.Fprintf(&out, "\n%s:\n  %s\n", section.Title, strings.Join(console.PrintableLines(section.Items), "\n  "))
	}
	_, err := fmt.Fprintf(w, "%s\n%s\n", out.String(), c.Headline())
	return err
}

// writeComparisonMarkdown starts with the verdict, and folds the table away.
func writeComparisonMarkdown(w io.Writer, c *compare.Comparison) error {
	const shownRows = 300 // GitHub refuses a comment over 65,536 characters
	var out strings.Builder
	fmt.Fprintf(&out, "### %s\n\n%s", c.Headline(), MarkdownList(c.Sides()))
	for _, section := range ComparisonSections(c) {
		fmt.Fprintf(&out, "\n**%s**\n\n%s", section.Title, MarkdownList(section.Items))
	}
	if header, rows := c.Table(); len(rows) > 0 {
		shown := rows[:min(len(rows), shownRows)]
		fmt.Fprintf(&out, "\n<details><summary>%d of %s</summary>\n\n%s", len(shown), units.Count(len(rows), "finding"), MarkdownHeader(header, 2))
		for _, row := range shown {
			out.WriteString(MarkdownRow(row))
		}
		out.WriteString("\n</details>\n")
	}
	_, err := io.WriteString(w, out.String())
	return err
}

// ComparisonSections returns the lists that explain a verdict, with the long ones cut short.
func ComparisonSections(c *compare.Comparison) []compare.Section {
	sections := c.Sections()
	for i := range sections {
		sections[i].Items = shortenForPeople(sections[i].Items)
	}
	return sections
}

package compare

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"ncclbench/internal/report"
	"ncclbench/internal/units"
)

var writers = map[string]func(io.Writer, *Comparison) error{
	"table": writeTable, "markdown": writeMarkdown, "junit": writeJUnit,
	"json": func(w io.Writer, c *Comparison) error { return report.WriteJSON(w, c) },
}

// Formats lists the values of --format.
func Formats() []string { return slices.Sorted(maps.Keys(writers)) }

// Write prints the comparison in one of Formats.
func (c *Comparison) Write(w io.Writer, format string) error { return writers[format](w, c) }

// shownReasons bounds a summary, since a pull request's comment has a size limit.
const shownReasons = 20

// Headline gives the verdict in one sentence.
func (c *Comparison) Headline() string {
	threshold := fmt.Sprintf("%g%%", c.ThresholdPercent)
	switch c.Verdict {
	case Regression:
		return "Regression: the candidate is worse than the baseline (threshold " + threshold + ")"
	case Inconclusive:
		return "Inconclusive: the evidence neither clears nor convicts the candidate (threshold " + threshold + ")"
	}
	return "Pass: no slowdown over " + threshold + " found in " + units.Count(c.Cases, "case")
}

// Sides describes the baseline and the candidate, a line each.
func (c *Comparison) Sides() []string {
	return []string{"Baseline: " + c.Baseline.String(), "Candidate: " + c.Candidate.String()}
}

func (s Side) String() string {
	noun := "launches"
	if len(s.Sources) == 1 {
		noun = "launch"
	}
	return fmt.Sprintf("%d %s, NCCL %s (%s)", len(s.Sources), noun, s.NCCL, units.List(s.Sources, 2))
}

// Section is a titled list.
type Section struct {
	Title string
	Items []string
}

// Sections explains the verdict. None is empty.
func (c *Comparison) Sections() []Section {
	var changes []string
	for _, change := range c.Changes {
		changes = append(changes, change.String())
	}
	sections := []Section{
		{"Regressions", c.reasons(Regression)}, {"Inconclusive", c.reasons(Inconclusive)},
		{"What would settle it", c.Advice}, {"What else changed", changes}, {"Notes", shorten(c.Notes)},
	}
	return slices.DeleteFunc(sections, func(s Section) bool { return len(s.Items) == 0 })
}

// reasons lists the problems with a verdict, then its findings, largest first.
func (c *Comparison) reasons(verdict Verdict) []string {
	var reasons []string
	for _, problem := range c.Problems {
		if problem.Verdict == verdict {
			reasons = append(reasons, problem.Message)
		}
	}
	findings := slices.DeleteFunc(slices.Clone(c.Findings), func(f Finding) bool { return f.Verdict != verdict })
	slices.SortStableFunc(findings, func(a, b Finding) int { return cmp.Compare(b.ChangePercent, a.ChangePercent) })
	for _, finding := range findings {
		reasons = append(reasons, finding.String())
	}
	return shorten(reasons)
}

func shorten(items []string) []string {
	if len(items) <= shownReasons {
		return items
	}
	return append(items[:shownReasons:shownReasons], fmt.Sprintf("and %d more; --format json has them all", len(items)-shownReasons))
}

// Table returns a header and a row for each finding. The verdict is the last column.
func (c *Comparison) Table() (header []string, rows [][]string) {
	for _, f := range c.Findings {
		rows = append(rows, []string{
			f.Series.String(), f.Subject(), f.level(f.Baseline), f.level(f.Candidate), f.change(), f.interval(), string(f.Verdict),
		})
	}
	return []string{"case", "sizes", "baseline", "candidate", "change", "interval", "verdict"}, rows
}

func printable(lines []string) []string {
	clean := make([]string, len(lines))
	for i, line := range lines {
		clean[i] = report.Printable(line)
	}
	return clean
}

// writeTable ends with the verdict, which is what the tail of a CI log shows.
func writeTable(w io.Writer, c *Comparison) error {
	var out strings.Builder
	out.WriteString(strings.Join(printable(c.Sides()), "\n") + "\n")
	if header, rows := c.Table(); len(rows) > 0 {
		out.WriteString("\n")
		if err := report.Grid(&out, header, rows); err != nil {
			return err
		}
	}
	for _, section := range c.Sections() {
		fmt.Fprintf(&out, "\n%s:\n  %s\n", section.Title, strings.Join(printable(section.Items), "\n  "))
	}
	_, err := fmt.Fprintf(w, "%s\n%s\n", out.String(), c.Headline())
	return err
}

// writeMarkdown starts with the verdict, and folds the table away.
func writeMarkdown(w io.Writer, c *Comparison) error {
	const shownRows = 300 // GitHub refuses a comment over 65,536 characters
	var out strings.Builder
	fmt.Fprintf(&out, "### %s\n\n%s", c.Headline(), report.MarkdownList(c.Sides()))
	for _, section := range c.Sections() {
		fmt.Fprintf(&out, "\n**%s**\n\n%s", section.Title, report.MarkdownList(section.Items))
	}
	if header, rows := c.Table(); len(rows) > 0 {
		shown := rows[:min(len(rows), shownRows)]
		fmt.Fprintf(&out, "\n<details><summary>%d of %s</summary>\n\n%s", len(shown), units.Count(len(rows), "finding"), report.MarkdownHeader(header, 2))
		for _, row := range shown {
			out.WriteString(report.MarkdownRow(row))
		}
		out.WriteString("\n</details>\n")
	}
	_, err := io.WriteString(w, out.String())
	return err
}

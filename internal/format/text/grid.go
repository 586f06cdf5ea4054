package text

import (
	"bytes"
	"errors"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/olekukonko/tablewriter"
	"github.com/olekukonko/tablewriter/tw"

	"ncclbench/internal/base/console"
)

// numericCell matches a cell that starts like a number. It also matches "-" and an empty cell,
// which stand for a missing number.
var numericCell = regexp.MustCompile(`^([-+±~]?\d|-?$)`)

// Grid prints a table with no borders. Columns of numbers are aligned to the right.
func Grid(w io.Writer, header []string, rows [][]string) error {
	alignment := make(tw.Alignment, len(header))
	for column := range alignment {
		isText := func(row []string) bool { return !numericCell.MatchString(row[column]) }
		alignment[column] = tw.AlignRight
		if slices.ContainsFunc(rows, isText) {
			alignment[column] = tw.AlignLeft
		}
	}
	lines, err := layOut(alignment, append([][]string{header}, rows...))
	if err != nil {
		return err
	}
	_, err = io.WriteString(w, strings.Join(lines, ""))
	return err
}

// layOut aligns the cells in columns. It returns one line for each row, with its newline.
func layOut(alignment tw.Alignment, rows [][]string) (lines []string, err error) {
	var text bytes.Buffer
	table := tablewriter.NewTable(&text,
		tablewriter.WithRendition(tw.Rendition{
			Borders:  tw.BorderNone,
			Settings: tw.Settings{Separators: tw.SeparatorsNone, Lines: tw.LinesNone},
		}),
		tablewriter.WithAlignment(alignment),
		tablewriter.WithRowAutoWrap(tw.WrapNone),
		tablewriter.WithEastAsian(tw.Off),
		tablewriter.WithTrimSpace(tw.Off),
	)
	var errs []error
	for _, row := range rows {
		cells := make([]string, len(row))
		for column, cell := range row {
			cells[column] = console.Printable(cell)
		}
		errs = append(errs, table.Append(cells))
	}
	errs = append(errs, table.Render())
	for line := range strings.Lines(text.String()) {
		lines = append(lines, strings.TrimRight(line, " \n")+"\n")
	}
	return lines, errors.Join(errs...)
}

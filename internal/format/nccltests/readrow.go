package nccltests

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"ncclbench/internal/dtype"
	"ncclbench/internal/result"
)

// errShortRow means that a row is sound so far, and the rest may be on a later line.
var errShortRow = errors.New("it has too few columns")

// columns is the layout of a table.
type columns struct {
	hasRoot bool
	// values names the columns from the first time on. The first needed of them are
	// measurements; the rest, such as a timestamp or rccl-tests' algorithm, are free text.
	values    []string
	needed    int
	first     result.Placement
	microsPer float64
}

var usualColumns = readColumns(strings.Fields("size count type redop root time algbw busbw #wrong time algbw busbw #wrong timestamp"))

func isTimeColumn(name string) bool { return name == "time" || name == "cputime" }

// readColumns returns the layout for a header's words, or nil if they are not the peer's.
func readColumns(words []string) *columns {
	start := slices.IndexFunc(words, isTimeColumn)
	if start < 3 || words[2] != "type" || len(words) < start+3 || words[start+1] != "algbw" || words[start+2] != "busbw" {
		return nil
	}
	c := &columns{hasRoot: slices.Contains(words, "root"), values: words[start:], first: result.OutOfPlace, microsPer: 1}
	if words[0] == "bytes" { // the oldest layout, which has no line of units
		c.microsPer = 1000
	}
	for i, name := range c.values {
		if _, measured := valueReaders[name]; measured {
			c.needed = i + 1
		}
	}
	if slices.Contains(c.values, "timestamp") {
		c.values = append(slices.Clip(c.values), "clock") // a date and a time are two words
	}
	return c
}

// valueReaders store each measured column.
var valueReaders = map[string]func(row *result.Row, value float64){
	"time":    func(row *result.Row, value float64) { row.Time = value },
	"cputime": func(row *result.Row, value float64) { row.Time, row.CPUTime = value, value },
	"algbw":   func(row *result.Row, value float64) { row.AlgBW = &value },
	"busbw":   func(row *result.Row, value float64) { row.BusBW = &value },
	"#wrong":  readWrongCount,
	"error":   readLargestError,
	"res":     readLargestError,
	"delta":   readLargestError,
	"i_min":   func(row *result.Row, value float64) { tailOf(row).Min = value },
	"i_max":   func(row *result.Row, value float64) { tailOf(row).Max = value },
	"i_p99":   func(row *result.Row, value float64) { tailOf(row).P99 = value },
	"i_cv%":   func(row *result.Row, value float64) { tailOf(row).Stdev = value / 100 * row.Time },
}

func readWrongCount(row *result.Row, count float64) {
	row.Check, row.WrongElements = result.Correct, int64(count)
	if count > 0 {
		row.Check = result.Wrong
	}
}

// readLargestError leaves the verdict to the footer, as the log does not give the tolerance.
func readLargestError(row *result.Row, _ float64) { row.Check = result.Correct }

func tailOf(row *result.Row) *result.Tail {
	row.Tail = cmp.Or(row.Tail, &result.Tail{})
	return row.Tail
}

// notMeasured is how a TextWriter starts a placement that was not run.
var notMeasured = []string{"N/A", "N/A", "N/A"}

// rows reads one line of the table, which holds a row for each placement.
func (c *columns) rows(words []string) ([]result.Row, error) {
	blank, words, err := c.label(words)
	switch {
	case err != nil:
		return nil, err
	case len(words) > len(c.values):
		return nil, errors.New("it has too many columns")
	}
	var rows []result.Row
	absent := false
	for i, word := range words[:min(len(words), c.needed)] {
		if isTimeColumn(c.values[i]) {
			if absent = slices.Equal(words[i:min(i+3, len(words))], notMeasured); !absent {
				rows = append(rows, blank)
			}
			blank.Placement = result.InPlace
		}
		if absent {
			continue
		}
		if err := readValue(&rows[len(rows)-1], c.values[i], word); err != nil {
			return nil, err
		}
	}
	if len(words) < c.needed {
		return nil, errShortRow
	}
	return rows, c.finish(rows, words)
}

func (c *columns) finish(rows []result.Row, words []string) (err error) {
	var finished time.Time
	if at := slices.Index(c.values, "timestamp"); at >= 0 && at < len(words) {
		stamp := strings.Join(words[at:min(at+2, len(words))], " ")
		if finished, err = time.Parse(time.DateTime, stamp); err != nil {
			return fmt.Errorf("%q follows its last column", stamp)
		}
	}
	for i := range rows {
		if rows[i].AlgBW == nil || rows[i].BusBW == nil {
			return errors.New("its header lacks a bandwidth column")
		}
		rows[i].Time *= c.microsPer
		rows[i].Finished = finished
	}
	return nil
}

// label reads the columns that say what was measured, and returns the words after them.
func (c *columns) label(words []string) (row result.Row, rest []string, err error) {
	if len(words) < 3 {
		return row, nil, errShortRow
	}
	for i, target := range []*int64{&row.Bytes, &row.Count} {
		if *target, err = strconv.ParseInt(words[i], 10, 64); err != nil || *target < 0 {
			return row, nil, fmt.Errorf("%q is not a whole number", words[i])
		}
	}
	rest, op, root := words[3:], "", result.NoRoot
	if len(rest) > 0 && !isValue(rest[0]) {
		op, rest = rest[0], rest[1:]
	}
	if c.hasRoot && len(rest) > 0 {
		// The root may be blank, and a time loses its decimals from 10000 up.
		if n, err := strconv.Atoi(rest[0]); err == nil && n >= result.NoRoot && (n < 10000 || len(rest) != c.needed) {
			root, rest = n, rest[1:]
		}
	}
	row.Placement, row.Check = c.first, result.Unchecked
	row.Series, err = readSeries(words[2], op, root)
	return row, rest, err
}

func readValue(row *result.Row, column, word string) error {
	store, known := valueReaders[column]
	isBandwidth := strings.HasSuffix(column, "bw")
	if !known || word == "N/A" && !isBandwidth && !isTimeColumn(column) {
		return nil
	}
	value, err := strconv.ParseFloat(strings.TrimSuffix(word, "*"), 64) // rccl-tests stars an error
	if isBandwidth && row.Time == 0 {
		value, err = 0, nil // a division by zero
	}
	if err != nil || !isMeasurement(value) {
		return fmt.Errorf("%q is not a value for %s", word, column)
	}
	store(row, value)
	return nil
}

// isMeasurement bounds a value so that no sum or change of unit can overflow.
func isMeasurement(value float64) bool { return value >= 0 && value < math.MaxInt64 }

func isValue(word string) bool { return word != "" && rowValue.FindString(word) == word }

func countValues(words []string) (n int) {
	for _, word := range words {
		if isValue(word) {
			n++
		}
	}
	return n
}

// startsRow reports whether words are a row, even a damaged one. Inside a table
// less is asked of them, so that no row is passed over as some other output.
func startsRow(words []string, inTable bool) bool {
	values := countValues(words)
	if values < 2 {
		return false
	}
	typeAt := slices.IndexFunc(words, isTypeName)
	switch {
	case typeAt == 2 && countValues(words[:2]) == 2:
		return inTable || values >= 8
	case !inTable:
		return false
	case typeAt >= 0:
		return values >= 5
	}
	return values >= 8 || values >= 4 && values == len(words)
}

func isTypeName(word string) bool {
	if word[0] <= '9' {
		return false
	}
	_, err := dtype.ParseType(word)
	return err == nil
}

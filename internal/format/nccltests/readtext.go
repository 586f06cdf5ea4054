package nccltests

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"ncclbench/internal/base/exit"
	"ncclbench/internal/base/units"
	"ncclbench/internal/collective"
	"ncclbench/internal/result"
)

// stage is a part of a run's output. A step back to an earlier one starts the next run.
type stage int

const (
	atBanner stage = iota + 1
	atProgram
	atParameters
	atRanks
	atTable
	atFooter
)

// logReader holds the state between the lines of a log.
type logReader struct {
	fallback *collective.Collective
	runs     []*result.Run
	records  int
	line     int

	logRun
}

// logRun is the state that each run starts afresh.
type logRun struct {
	run     *draft
	stage   stage
	columns *columns
	hosts   map[string]bool
	// inPlaceOnly is set by a title that names one placement.
	inPlaceOnly bool
	// open is a row that could not be read yet. Later lines may complete it, and a
	// run may die in it; if the table goes on without it, it is damaged.
	open *openRow
}

type openRow struct {
	line  int
	words []string
	err   error
}

func (o *openRow) Error() string {
	return fmt.Sprintf("line %d: damaged row: %v: %.120q", o.line, o.err, strings.Join(o.words, " "))
}

// ReadLog reads the runs in what nccl-tests printed, as a stream. The fallback,
// which may be nil, is the collective of runs that name none. A run that died
// is returned with that status; a damaged row is an error that names its line.
func ReadLog(text io.Reader, fallback *collective.Collective) ([]*result.Run, error) {
	r := &logReader{fallback: fallback}
	r.nextRun()
	lines := bufio.NewScanner(text)
	lines.Buffer(make([]byte, 64*units.KiB), MaxLineBytes)
	for lines.Scan() {
		r.line++
		for part := range bytes.SplitSeq(lines.Bytes(), []byte("\r")) { // a progress bar may share the line
			if err := r.readLine(part); err != nil {
				return nil, err
			}
		}
		if r.records > MaxRecords || len(r.runs) >= MaxRuns {
			return nil, fmt.Errorf("line %d: a file may hold %d rows and %d runs; split it", r.line, MaxRecords, MaxRuns)
		}
	}
	r.nextRun()
	switch err := lines.Err(); {
	case err != nil && !errors.Is(err, bufio.ErrTooLong):
		return nil, err
	case len(r.runs) == 0 && err == nil:
		return nil, ErrNoRun
	case len(r.runs) == 0:
		return nil, fmt.Errorf("%w, up to line %d, which is longer than %s", ErrNoRun, r.line+1, units.Bytes(MaxLineBytes))
	case err != nil:
		return nil, fmt.Errorf("line %d is longer than %s", r.line+1, units.Bytes(MaxLineBytes))
	}
	return r.runs, nil
}

func (r *logReader) readLine(line []byte) error {
	before, message, isDebug := cutDebug(line)
	if isDebug {
		r.readDebug(message)
	}
	switch {
	case isDebug && hasColumns(before):
		return r.readOutput(beforeDebug(undecorate(string(before))+" ", r.hosts))
	case !isDebug && mayMatter(line) && !r.readFailure(string(line)):
		return r.readOutput(undecorate(string(line)))
	}
	return nil
}

func (r *logReader) readOutput(text string) error {
	if known, err := r.readComment(strings.TrimLeft(text, "# \t")); known || strings.HasPrefix(text, "#") {
		return err
	}
	words := strings.Fields(text)
	switch {
	case len(words) == 0:
		return nil
	case r.open != nil && errors.Is(r.open.err, errShortRow) && isValue(words[0]) && !slices.ContainsFunc(words, isTypeName):
		r.readRow(r.open.line, append(r.open.words, words...))
	case !startsRow(words, r.stage == atTable && r.run.failure == nil):
		return nil
	case r.open != nil:
		return r.open
	default:
		r.reach(atTable)
		r.readRow(r.line, words)
	}
	return nil
}

func (r *logReader) readRow(line int, words []string) {
	rows, err := r.columns.rows(words)
	if err != nil {
		r.open = &openRow{line, words, err}
		return
	}
	r.open = nil
	r.records++
	r.run.Results = append(r.run.Results, rows...)
}

// readFailure notes the message with which the peer gives up, whole, as it starts with the host.
func (r *logReader) readFailure(text string) bool {
	for _, sign := range []string{"Test NCCL failure", "Test CUDA failure", "Test failure", "Test timeout"} {
		if !strings.Contains(text, sign) {
			continue
		}
		code := exit.Machine
		if sign == "Test timeout" {
			code = exit.Timeout
		}
		// After a footer it is the echo of that verdict, or a later launch that died before printing.
		if r.stage == atFooter && !r.run.wrongData && !r.run.belowFloor {
			r.nextRun()
		}
		if r.run.failure == nil {
			r.run.failure = exit.Errorf(code, "line %d: %.300s", r.line, strings.Join(strings.Fields(text), " "))
		}
		return true
	}
	return false
}

// readDebug takes from NCCL's own messages what the peer does not print.
func (r *logReader) readDebug(message []byte) {
	const maxSettings = 1000
	if !bytes.HasPrefix(message, []byte("NCCL")) || r.stage == 0 || r.stage == atFooter {
		return
	}
	name, value, isSetting := strings.Cut(string(message), " set by environment to ")
	if !isSetting {
		_, _ = r.readComment(name) // the version
	} else if _, seen := r.run.Settings[name]; !seen && len(r.run.Settings) < maxSettings {
		maps.Copy(r.run.Settings, result.Settings([]string{name + "=" + strings.TrimSuffix(strings.TrimSpace(value), ".")}))
	}
}

// reach moves on to a stage, which may be in the next run.
func (r *logReader) reach(next stage) {
	if next < r.stage || next == r.stage && next < atRanks || r.stage == 0 && r.run.failure != nil {
		r.nextRun()
	}
	r.stage = next
}

func (r *logReader) nextRun() {
	if r.run != nil && (r.stage > 0 || r.run.failure != nil) {
		if r.open != nil {
			r.run.Notes = append(r.run.Notes, r.open.Error())
		}
		r.runs = append(r.runs, r.run.complete(r.fallback))
	}
	r.logRun = logRun{run: newDraft(), columns: usualColumns, hosts: map[string]bool{}}
}

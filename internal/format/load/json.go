package load

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"ncclbench/internal/base/units"
	"ncclbench/internal/format/nccltests"
	"ncclbench/internal/result"
)

// MaxJSONBytes limits a JSON file, which is read whole.
const MaxJSONBytes = units.GiB

// savedRun is a run in which an absent root can be told from root 0, and samples are yet to be parsed.
type savedRun struct {
	result.Run
	Results []savedRow `json:"results"`
	// These mark the files of the commands that save a verdict.
	Diagnosis int `json:"diagnosis_format"`
	Tuning    int `json:"tuning_format"`
}

type savedRow struct {
	result.Row
	Root    *int            `json:"root"`
	Samples json.RawMessage `json:"samples_us"`
}

// verdictError is a kind of nccltests.ErrNoRun, so that a folder may hold such files too.
type verdictError struct{}

func (verdictError) Error() string {
	return "it is a verdict that diagnose or tune saved, and holds no sweep; read it as plain JSON"
}

func (verdictError) Unwrap() error { return nccltests.ErrNoRun }

// documents reads JSON documents that follow each other.
func documents(in io.Reader, options Options) ([]*result.Run, error) {
	text, err := io.ReadAll(io.LimitReader(in, MaxJSONBytes+1))
	if err != nil {
		return nil, err
	}
	if int64(len(text)) > MaxJSONBytes {
		return nil, fmt.Errorf("it is above the limit of %s for a JSON file", units.Bytes(MaxJSONBytes))
	}
	var runs []*result.Run
	for decoder := json.NewDecoder(bytes.NewReader(text)); len(bytes.TrimSpace(text[decoder.InputOffset():])) > 0; {
		if len(runs) == nccltests.MaxRuns {
			return nil, fmt.Errorf("a file may hold %d runs; split it", nccltests.MaxRuns)
		}
		run, err := document(decoder, text, options)
		if err != nil && len(runs) > 0 {
			// Not wrapped: after a run, a foreign document is damage, and no reason to skip the file.
			return nil, fmt.Errorf("document %d: %s", len(runs)+1, err.Error())
		} else if err != nil {
			return nil, err
		}
		runs = append(runs, run)
	}
	return runs, nil
}

// document decodes the next document as a result file, and only then asks
// whose it is, so that the usual case takes one pass.
func document(decoder *json.Decoder, text []byte, options Options) (*result.Run, error) {
	var saved savedRun
	start := decoder.InputOffset()
	err := decoder.Decode(&saved)
	syntax, malformed := errors.AsType[*json.SyntaxError](err)
	mistyped, _ := errors.AsType[*json.UnmarshalTypeError](err)
	switch {
	case malformed:
		line := 1 + bytes.Count(text[:min(syntax.Offset, int64(len(text)))], []byte("\n"))
		return nil, fmt.Errorf("line %d: damaged JSON: %w", line, err)
	case errors.Is(err, io.ErrUnexpectedEOF):
		return nil, errors.New("the JSON is cut short")
	case saved.Diagnosis > 0 || saved.Tuning > 0:
		return nil, verdictError{}
	case saved.Format > result.Format:
		return nil, fmt.Errorf("it has format %d, and this ncclbench reads format %d; upgrade ncclbench", saved.Format, result.Format)
	case saved.Format == 0 && saved.Backend == "":
		return nccltests.ReadJSON(text[start:decoder.InputOffset()], options.Collective)
	case mistyped != nil:
		return nil, fmt.Errorf("field %q cannot hold a JSON %s", mistyped.Field[strings.LastIndex(mistyped.Field, ".")+1:], mistyped.Value)
	case err != nil:
		return nil, err
	}
	return saved.run(options)
}

func (s *savedRun) run(options Options) (*result.Run, error) {
	run := s.Run
	switch {
	case run.Format != result.Format:
		return nil, fmt.Errorf(`"format" must be %d`, result.Format)
	case run.Backend == "":
		return nil, errors.New(`"backend" is missing`)
	}
	if err := oneOf("status", run.Status, result.OK, result.Failed, result.Timeout, result.Interrupted); err != nil {
		return nil, err
	}
	run.Results = make([]result.Row, len(s.Results))
	for i := range s.Results {
		if err := s.Results[i].fill(&run.Results[i], options); err != nil {
			return nil, fmt.Errorf("damaged row %d of \"results\": %w", i+1, err)
		}
	}
	return &run, nil
}

func (s *savedRow) fill(row *result.Row, options Options) error {
	*row = s.Row
	row.Root, row.Op = *cmp.Or(s.Root, new(result.NoRoot)), cmp.Or(row.Op, result.NoOp)
	if s.Samples != nil && !options.SkipSamples && json.Unmarshal(s.Samples, &row.Samples) != nil {
		return errors.New(`"samples_us" is not a list of numbers`)
	}
	return checkRow(row)
}

func checkRow(row *result.Row) error {
	const shortest, longest = 1e-9, 1e15 // µs; wide enough for any clock, and every ratio stays finite
	switch {
	case row.Collective == "" || row.Type == "":
		return errors.New(`"collective" or "type" is missing`)
	case row.Bytes < 0 || row.Bytes == 0 && row.Count > 0 && row.AlgBW != nil && *row.AlgBW > 0:
		return errors.New(`"bytes" is missing or negative`)
	case row.Time < 0 || row.Moved() && row.Time < shortest || max(row.Time, row.Mean, row.High) > longest:
		return errors.New(`"time_us" is missing or is no possible time`)
	case (row.AlgBW == nil) != (row.BusBW == nil):
		return errors.New("it has only one of its two bandwidths")
	}
	return cmp.Or(
		oneOf("placement", row.Placement, result.OutOfPlace, result.InPlace),
		oneOf("check", row.Check, result.Correct, result.Wrong, result.Unchecked))
}

func oneOf[T ~string](field string, value T, allowed ...T) error {
	if slices.Contains(allowed, value) {
		return nil
	}
	return fmt.Errorf("%q is %q, not one of %q", field, value, slices.Clone(allowed))
}

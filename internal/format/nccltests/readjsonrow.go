package nccltests

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"ncclbench/internal/result"
)

type savedEntry struct {
	Size       *int64      `json:"size"`
	Count      int64       `json:"count"`
	Type       string      `json:"type"`
	Op         string      `json:"redop"`
	Root       any         `json:"root"`
	Iterations int         `json:"actual_iterations"`
	Out        savedTiming `json:"out_of_place"`
	In         savedTiming `json:"in_place"`
	OutTail    *savedTail  `json:"out_of_place_per_iter"`
	InTail     *savedTail  `json:"in_place_per_iter"`
}

// savedTiming is kept as words, like a row of the table: the peer writes "nan" for 0/0.
type savedTiming map[string]any

type savedTail struct {
	result.Tail
	Average float64 `json:"avg_us"`
}

// readEntry reads one size. The entry in which a run died may lack its times.
func (d *draft) readEntry(text json.RawMessage, mayBeOpen bool) error {
	var entry savedEntry
	if err := json.Unmarshal(text, &entry); err != nil {
		return err
	}
	root, err := strconv.Atoi(asWord(entry.Root, "-1"))
	if err != nil {
		return fmt.Errorf("%q is not a root", entry.Root)
	}
	if entry.Size == nil || *entry.Size < 0 || entry.Out == nil && entry.In == nil && !mayBeOpen {
		return errors.New("it lacks its size or its times")
	}
	row := result.Row{Count: entry.Count, Iterations: entry.Iterations, Check: result.Unchecked}
	row.Bytes = *entry.Size
	if row.Series, err = readSeries(entry.Type, entry.Op, root); err != nil {
		return err
	}
	return errors.Join(
		d.readTiming(row, result.OutOfPlace, entry.Out, entry.OutTail),
		d.readTiming(row, result.InPlace, entry.In, entry.InTail))
}

func (d *draft) readTiming(row result.Row, placement result.Placement, timing savedTiming, tail *savedTail) error {
	if timing == nil {
		return nil
	}
	fields := [][2]string{{"time", "time"}, {"alg_bw", "algbw"}, {"bus_bw", "busbw"}, {"nwrong", "#wrong"}}
	if timing["cpu_time"] != nil {
		fields[0], d.Method.CPUTime = [2]string{"cpu_time", "cputime"}, true
	}
	for _, field := range fields {
		if err := readValue(&row, field[1], asWord(timing[field[0]], "N/A")); err != nil {
			return err
		}
	}
	if tail != nil {
		tail.Mean, row.Tail, d.Method.Tail = tail.Average, &tail.Tail, true
	}
	row.Placement = placement
	d.Results = append(d.Results, row)
	return nil
}

// asWord writes a JSON value as the table would have it.
func asWord(value any, ifNull string) string {
	if value == nil {
		return ifNull
	}
	return cmp.Or(strings.TrimSpace(fmt.Sprint(value)), ifNull)
}

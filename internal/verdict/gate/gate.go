// Package gate judges the rows of a sweep: their data checks, and the floors that the user has set.
package gate

import (
	"errors"
	"fmt"
	"strings"

	"ncclbench/internal/base/exit"
	"ncclbench/internal/base/units"
	"ncclbench/internal/result"
)

// shownFaults is how many faults of a kind the verdict spells out.
const shownFaults = 3

// Gate turns rows into a verdict as they come, in constant memory.
type Gate struct {
	method result.Method
	groups map[int][]result.Rank
	mean   *result.MeanBusBW
	rows   int

	wrong, slow faults
}

// faults counts all faults of a kind, and keeps the first few.
type faults struct {
	count int
	shown []string
}

func (f *faults) add(format string, args ...any) {
	f.count++
	if f.count <= shownFaults {
		f.shown = append(f.shown, fmt.Sprintf(format, args...))
	}
}

func (f *faults) err() error {
	if f.count == 0 {
		return nil
	}
	return errors.New(strings.Join(units.AndMore(f.shown, f.count), "\n"))
}

// New returns a gate for a run whose method and ranks are known.
func New(run *result.Run) Gate {
	return Gate{method: run.Method, groups: run.Groups(), mean: result.NewMeanBusBW(run.Method.Across)}
}

// Judge takes all the rows of one series in one cycle.
func (g *Gate) Judge(rows []result.Row) {
	g.rows += len(rows)
	g.mean.Add(rows)
	largest := map[int]int64{}
	for _, row := range rows {
		largest[row.Group] = max(largest[row.Group], row.Bytes)
	}
	for _, row := range rows {
		if row.Check == result.Wrong {
			g.wrong.add("%s", result.DescribeWrongData(row.Case, row.WrongElements, row.Fault))
		}
		// An in-place row that has no result, or moves nothing, says nothing of a link.
		telling := row.Placement == result.OutOfPlace || row.Moved() && (row.Check != result.Unchecked || g.method.Checks == 0)
		if floor := g.method.MinBusBW; floor > 0 && row.Bytes == largest[row.Group] && telling {
			g.holdToFloor(row, floor)
		}
	}
}

func (g *Gate) holdToFloor(row result.Row, floor float64) {
	switch ranks := g.groups[row.Group]; {
	case result.OnOneDevice(ranks) || !row.Moved():
		g.slow.add("--min-busbw %g cannot pass for %s: no link was exercised", floor, row.Case)
	case *row.BusBW < floor:
		g.slow.add("%s reached %s GB/s busbw, below --min-busbw %g", row.Case, units.Number(*row.BusBW), floor)
	}
}

// SawWrongData reports whether any row so far was wrong.
func (g *Gate) SawWrongData() bool { return g.wrong.count > 0 }

// Verdict returns nil if every check and floor passed. A gate that was never made has no objection.
func (g *Gate) Verdict() error {
	if g.mean == nil {
		return nil
	}
	errs := []error{g.wrong.err(), g.slow.err()}
	if !g.mean.Reaches(g.method.MinMeanBusBW) {
		errs = append(errs, fmt.Errorf("the mean busbw, %s GB/s, is below 0.9 of NCCL_TESTS_MIN_BW=%g", units.Number(g.mean.Value()), g.method.MinMeanBusBW))
	}
	if g.rows == 0 {
		return exit.Errorf(exit.Machine, "nothing was measured: no size that fits in free memory is large enough for so many ranks")
	}
	if err := errors.Join(errs...); err != nil {
		return &exit.Error{Code: exit.BadVerdict, Message: err.Error(), WrongData: g.SawWrongData()}
	}
	return nil
}

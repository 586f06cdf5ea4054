package nccltests

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"ncclbench/internal/base/exit"
	"ncclbench/internal/base/ncclversion"
	"ncclbench/internal/collective"
	"ncclbench/internal/dtype"
	"ncclbench/internal/result"
)

// Limits on one file. A text log is streamed, so its size in bytes has none.
const (
	MaxLineBytes = 1 << 20
	MaxRecords   = 1_000_000 // table rows and ranks together
	MaxRuns      = 10_000
)

// ErrNoRun is returned for input in which nothing comes from nccl-tests.
var ErrNoRun = errors.New("it holds neither an ncclbench result nor output of nccl-tests")

// draft is a run as far as it has been read, from text or from JSON.
type draft struct {
	result.Run
	program string
	// finished is set by the footer, which also gives the two verdicts.
	finished   bool
	wrongData  bool
	belowFloor bool
	// failure is the first error that the program printed.
	failure error
}

func newDraft() *draft {
	return &draft{Run: result.Run{
		Format: result.Format, Backend: result.NCCL, Tool: result.NCCLTests, Settings: map[string]string{},
		Method: result.Method{Statistic: result.Mean, Aggregate: 1, Cycles: 1, Checks: 1},
	}}
}

// complete works out what the peer leaves unsaid. The fallback, which may be
// nil, is the collective of a run that names none.
func (d *draft) complete(fallback *collective.Collective) *result.Run {
	d.placeRanks()
	d.nameCollective(fallback)
	d.numberCycles()
	d.markIdleRows()
	if d.Method.CPUTime {
		d.Notes = append(d.Notes, "times are those of queueing an operation (-C 1), not of running it")
	}
	d.conclude()
	return &d.Run
}

func (d *draft) placeRanks() {
	type device struct {
		host, pci string
		index     int
	}
	nodes, locals, taken := map[string]int{}, map[string]int{}, map[device]bool{}
	for i := range d.Ranks {
		rank := &d.Ranks[i]
		if locals[rank.Host] == 0 {
			nodes[rank.Host] = len(nodes)
		}
		rank.Node, rank.LocalRank = nodes[rank.Host], locals[rank.Host]
		locals[rank.Host]++
		if _, _, hostMemory := deviceOf(result.Rank{}); rank.GPU.Name == hostMemory {
			rank.GPU, d.Backend = nil, result.MPI
			continue
		}
		// Neither tells GPUs apart alone: old logs cut the PCI id short, and Slurm makes every index 0.
		key := device{rank.Host, rank.GPU.PCI, rank.GPU.Index}
		d.SharedGPU = d.SharedGPU || taken[key]
		taken[key] = true
	}
}

// usualTraffic is that of the peer's alltoallv, whose log does not record another.
var usualTraffic = collective.Traffic{Spread: 1}

// nameCollective also drops an operation or root that the peer prints but does not use.
func (d *draft) nameCollective(fallback *collective.Collective) {
	c := cmp.Or(CollectiveIn(d.program), fallback)
	if c == nil && len(d.Results) > 0 {
		d.Notes = append(d.Notes, "the log does not name its collective; give --collective, or put it in the file's name")
	}
	for i := range d.Results {
		row := &d.Results[i]
		if c == nil {
			row.Collective = result.UnknownCollective
			continue
		}
		row.Collective, row.Skew = c.Name, usualTraffic.Label(c)
		if !c.Reduces {
			row.Op = result.NoOp
		}
		if !c.Rooted {
			row.Root = result.NoRoot
		}
	}
}

// numberCycles finds where -N began the sizes again.
func (d *draft) numberCycles() {
	oneSize := d.Method.MinBytes == d.Method.MaxBytes
	for i := 1; i < len(d.Results); i++ {
		last, row := &d.Results[i-1], &d.Results[i]
		if row.Series != last.Series {
			continue
		}
		row.Cycle = last.Cycle
		sameLine := last.Placement == result.OutOfPlace && row.Placement == result.InPlace
		if row.Bytes < last.Bytes || oneSize && row.Bytes == last.Bytes && row.Bytes > 0 && !sameLine {
			row.Cycle++
		}
		d.Method.Cycles = max(d.Method.Cycles, row.Cycle+1)
	}
}

// markIdleRows takes the bandwidth from operations that moved nothing, for which
// the peer prints figures such as 1e+06 GB/s.
func (d *draft) markIdleRows() {
	alone := len(d.Ranks) == len(d.Groups())
	if len(d.Ranks) == 0 { // an excerpt: only one rank has no bus bandwidth at speed
		alone = slices.ContainsFunc(d.Results, func(row result.Row) bool { return *row.AlgBW >= 1 && *row.BusBW == 0 })
	}
	for i := range d.Results {
		if row := &d.Results[i]; row.Bytes == 0 || row.Time == 0 || alone && row.Placement == result.InPlace {
			row.AlgBW, row.BusBW, row.Stop = nil, nil, result.DidNothing
		}
	}
}

func (d *draft) conclude() {
	wrongRow := slices.ContainsFunc(d.Results, func(row result.Row) bool { return row.Check == result.Wrong })
	for i := range d.Results {
		// A log that only counts wrong data in its footer vouches for no row.
		if row := &d.Results[i]; row.Check == result.Correct && (d.Method.Checks == 0 || d.wrongData && !wrongRow) {
			row.Check = result.Unchecked
		}
	}
	switch {
	case wrongRow || d.wrongData:
		_ = d.End(exit.Errorf(exit.BadVerdict, "nccl-tests found wrong data"))
	case d.belowFloor:
		_ = d.End(exit.Errorf(exit.BadVerdict, "the average bus bandwidth is below NCCL_TESTS_MIN_BW"))
	case d.failure != nil:
		_ = d.End(d.failure)
	case len(d.Results) == 0:
		_ = d.End(errors.New("the run ends before its first row"))
	case !d.finished:
		_ = d.End(errors.New("the run is cut short: it has no closing summary"))
		d.Status = result.Interrupted
	default:
		_ = d.End(nil)
	}
}

// readSeries gives a row's type and operation the spellings of a result file.
func readSeries(typeName, opName string, root int) (result.Series, error) {
	elementType, err := dtype.ParseType(typeName)
	if err != nil {
		return result.Series{}, fmt.Errorf("%q is not a type", typeName)
	}
	series := result.Series{Type: elementType.String(), Op: result.NoOp, Root: root}
	if opName == "" || opName == result.NoOp {
		return series, nil
	}
	op, err := dtype.ParseOp(opName)
	if err != nil {
		return series, fmt.Errorf("%q is not an operation", opName)
	}
	series.Op = op.String()
	return series, nil
}

// readVersionCode spells out NCCL's version number, which some logs leave at 0.
func readVersionCode(code int) string {
	if code <= 0 {
		return ""
	}
	return ncclversion.Version(code).String()
}

package nccltests

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"ncclbench/internal/collective"
	"ncclbench/internal/result"
)

// savedFile is what the reader takes from a -J file, in which booleans are strings.
type savedFile struct {
	Generator string            `json:"generator"` // set by WriteJSON
	Start     string            `json:"start_time"`
	Args      []string          `json:"args"`
	Env       []string          `json:"env"`
	NCCL      int               `json:"nccl_version"`
	Config    savedConfig       `json:"config"`
	Results   []json.RawMessage `json:"results"`
	Bounds    *struct {
		Count float64 `json:"count"`
	} `json:"out_of_bounds"`
	Average struct {
		Okay any `json:"okay"`
	} `json:"average_bus_bandwidth"`
}

type savedConfig struct {
	Threads    int   `json:"nthreads"`
	GPUs       int   `json:"ngpus"`
	MinBytes   int64 `json:"minimum_bytes"`
	MaxBytes   int64 `json:"maximum_bytes"`
	StepFactor int64 `json:"step_factor"`
	StepBytes  int64 `json:"step_bytes"`
	Warmups    int   `json:"warmup_iters"`
	Iterations int   `json:"iterations"`
	Aggregate  int   `json:"aggregated_iterations"`
	Checks     *int  `json:"validation"`
	Graph      int   `json:"graph"`
	Blocking   any   `json:"blocking_collectives"`
	Devices    []struct {
		Rank   int    `json:"rank"`
		Group  int    `json:"group"`
		PID    int    `json:"pid"`
		Host   string `json:"hostname"`
		Device int    `json:"device"`
		PCI    string `json:"device_hex"`
		Name   string `json:"device_info"`
	} `json:"devices"`
}

// ReadJSON reads one document that nccl-tests wrote under -J. The fallback,
// which may be nil, is the collective if the program's name does not give it.
func ReadJSON(document []byte, fallback *collective.Collective) (*result.Run, error) {
	var file savedFile
	err := json.Unmarshal(document, &file)
	if file.NCCL == 0 && file.Bounds == nil && file.Config.Threads == 0 {
		return nil, ErrNoRun
	}
	if err != nil {
		return nil, err
	}
	d := newDraft()
	d.Started, _ = time.Parse(time.DateTime, file.Start) // only ever shown
	d.Libraries.NCCL.Version = readVersionCode(file.NCCL)
	d.finished = file.Bounds != nil
	d.wrongData = d.finished && file.Bounds.Count > 0
	d.belowFloor = fmt.Sprint(file.Average.Okay) == "false"
	d.Settings = result.Settings(file.Env) // the peer saves its whole environment, secrets included
	if err := d.readConfig(&file.Config); err != nil {
		return nil, err
	}
	d.readArgs(file.Args)
	d.readGenerator(file.Generator)
	for i, entry := range file.Results {
		if err := d.readEntry(entry, !d.finished && i == len(file.Results)-1); err != nil {
			return nil, fmt.Errorf("damaged row %d of \"results\": %w", i+1, err)
		}
	}
	return d.complete(fallback), nil
}

func (d *draft) readConfig(c *savedConfig) error {
	m := &d.Method
	m.Threads, m.GPUsPerThread, m.Warmups, m.Iterations = c.Threads, c.GPUs, c.Warmups, c.Iterations
	m.MinBytes, m.MaxBytes, m.StepFactor, m.StepBytes = c.MinBytes, c.MaxBytes, c.StepFactor, c.StepBytes
	m.Aggregate, m.GraphLaunches, m.Checks = max(1, c.Aggregate), c.Graph, *cmp.Or(c.Checks, &m.Checks)
	if fmt.Sprint(c.Blocking) == "true" {
		m.Blocking = result.WaitAndBarrier
	}
	if float64(c.Threads)*float64(c.GPUs)*float64(len(c.Devices)) > MaxRecords || min(c.Threads, c.GPUs) < 0 {
		return errors.New(`"nthreads" and "ngpus" give an impossible number of ranks`)
	}
	for i, first := range c.Devices {
		// The peer lists only the first GPU of each process.
		count := max(1, c.Threads*c.GPUs)
		if i+1 < len(c.Devices) {
			count = min(count, max(1, c.Devices[i+1].Rank-first.Rank))
		} else if i > 0 {
			count = min(count, max(1, first.Rank-c.Devices[i-1].Rank))
		}
		for n := range count {
			gpu := &result.GPU{Index: first.Device + n, Name: first.Name, PCI: first.PCI}
			d.Ranks = append(d.Ranks, result.Rank{Rank: first.Rank + n, Group: first.Group, PID: first.PID, Host: first.Host, GPU: gpu})
			first.PCI = ""
		}
	}
	return nil
}

// readGenerator corrects for a file that ncclbench wrote, whose defaults are not the peer's.
func (d *draft) readGenerator(generator string) {
	if generator == "" {
		return
	}
	d.Tool, d.Version, _ = strings.Cut(generator, " ")
	d.Method.Across = ""
	if d.Method.Iterations == 0 {
		d.Method.Statistic = result.Median
	}
	if len(d.Args) > 1 && CollectiveIn(d.program) == nil {
		d.program = d.Args[1]
	}
}

// readArgs finds the parts of the method that only the command line records.
func (d *draft) readArgs(args []string) {
	if len(args) == 0 {
		return
	}
	d.Args, d.program = args, args[0]
	m := &d.Method
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.ParseErrorsAllowlist.UnknownFlags = true
	across := flags.UintP("average", "a", 1, "")
	flags.IntVarP((*int)(&m.Registration), "local_register", "R", 0, "")
	flags.IntVarP((*int)(&m.Blocking), "blocking", "z", int(m.Blocking), "")
	flags.Int64VarP(&m.Unalign, "unalign", "u", 0, "")
	if flags.Parse(args[1:]) == nil && *across < uint(len(result.AcrossByFlag)) {
		m.Across = result.AcrossByFlag[*across]
	}
}

package nccltests

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"time"

	"ncclbench/internal/result"
)

// jsonVersion is the version of nccl-tests' JSON layout that WriteJSON follows.
const jsonVersion = 3

type object = map[string]any

// WriteJSON writes a run as nccl-tests' -J would. Like nccl-tests, it writes booleans as strings.
// Unlike nccl-tests, it lists only the settings that affect speed, not the whole environment.
func WriteJSON(w io.Writer, run *result.Run) error {
	env := []string{}
	for _, name := range slices.Sorted(maps.Keys(run.Settings)) {
		env = append(env, name+"="+run.Settings[name])
	}
	results := []object{}
	mean := result.NewMeanBusBW(run.Method.Across)
	for _, line := range result.MergedLines(run.Results, run.Method.Across) {
		results = append(results, jsonLine(run.Method, line))
		mean.AddLine(line)
	}
	wrongRows := 0
	for _, row := range run.Results {
		if row.Check == result.Wrong {
			wrongRows++
		}
	}
	ended := run.Started.Add(time.Duration(run.Seconds * float64(time.Second)))
	document := object{
		"version":      jsonVersion,
		"generator":    "ncclbench " + run.Version,
		"args":         run.Args,
		"env":          env,
		"start_time":   run.Started.Format(time.DateTime),
		"end_time":     ended.Format(time.DateTime),
		"nccl_version": versionCode(run.Libraries.NCCL.Version),
		"config":       jsonConfig(run),
		"results":      results,
		"errors":       []string{run.Reason},
	}
	if hasAllRows(run) {
		fastEnough := "unchecked"
		if minimum := run.Method.MinMeanBusBW; minimum > 0 {
			fastEnough = strconv.FormatBool(mean.Reaches(minimum))
		}
		document["out_of_bounds"] = object{
			"count": wrongRows,
			"okay":  strconv.FormatBool(wrongRows == 0),
		}
		document["average_bus_bandwidth"] = object{
			"bandwidth": mean.Value(),
			"okay":      fastEnough,
		}
	}
	return json.NewEncoder(w).Encode(document)
}

func jsonConfig(run *result.Run) object {
	method := run.Method
	devices := []object{}
	for _, rank := range run.Ranks {
		index, pci, name := deviceOf(rank)
		devices = append(devices, object{
			"rank":        rank.Rank,
			"group":       rank.Group,
			"pid":         rank.PID,
			"hostname":    rank.Host,
			"device":      index,
			"device_hex":  pci,
			"device_info": name,
		})
	}
	config := object{
		"nthreads":              method.Threads,
		"ngpus":                 method.GPUsPerThread,
		"minimum_bytes":         method.MinBytes,
		"maximum_bytes":         method.MaxBytes,
		"warmup_iters":          method.Warmups,
		"iterations":            method.Iterations,
		"aggregated_iterations": method.Aggregate,
		"validation":            method.Checks,
		"graph":                 method.GraphLaunches,
		"per_iter_skip":         method.TailSkip,
		"devices":               devices,
		"blocking_collectives":  strconv.FormatBool(method.Blocking != result.NonBlocking),
		"per_iter_timing":       strconv.FormatBool(method.Tail),
		"parallel_init":         strconv.FormatBool(method.ParallelInit),
	}
	if method.StepFactor > 1 {
		config["step_factor"] = method.StepFactor
	} else {
		config["step_bytes"] = method.StepBytes
	}
	return config
}

func jsonLine(method result.Method, line result.Line) object {
	first := line.First()
	entry := object{
		"size":              first.Bytes,
		"count":             first.Count,
		"type":              first.Type,
		"redop":             redopColumn(first),
		"root":              fmt.Sprintf("%6d", first.Root),
		"actual_iterations": first.Iterations,
		"experiment_name":   "",
	}
	for key, row := range map[string]*result.Row{"out_of_place": line.Out, "in_place": line.In} {
		if row == nil {
			entry[key] = nil
			continue
		}
		entry[key] = jsonTiming(method, row)
		if row.Tail != nil {
			entry[key+"_per_iter"] = jsonTail(method, row.Tail)
		}
	}
	return entry
}

func jsonTiming(method result.Method, row *result.Row) object {
	alg, bus := row.Bandwidths()
	timing := object{"alg_bw": alg, "bus_bw": bus, "nwrong": row.WrongElements}
	if method.CPUTime {
		timing["cpu_time"] = row.CPUTime
	} else {
		timing["time"] = row.Time
	}
	if row.Check == result.Unchecked {
		timing["nwrong"] = nil
	}
	return timing
}

func jsonTail(method result.Method, tail *result.Tail) object {
	summary := object{
		"skipped_iterations": method.TailSkip,
		"min_us":             tail.Min,
		"max_us":             tail.Max,
		"avg_us":             tail.Mean,
		"p50_us":             tail.P50,
		"p95_us":             tail.P95,
		"p99_us":             tail.P99,
		"stdev_us":           tail.Stdev,
		"cv_pct":             variation(tail),
		"times_us":           tail.Times,
	}
	ranksPerProcess := max(1, method.Threads*method.GPUsPerThread)
	var processTimes [][]float32
	for rankTimes := range slices.Chunk(tail.RankTimes, ranksPerProcess) {
		processTimes = append(processTimes, result.SlowestOfEach(rankTimes))
	}
	if len(processTimes) > 1 {
		summary["per_process_max_times_us"] = processTimes
	}
	return summary
}

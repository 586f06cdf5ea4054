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

// WriteJSON writes a run as nccl-tests' -J would. In place of the whole
// environment it lists the settings that affect speed. Like nccl-tests, it writes booleans as strings.
func WriteJSON(w io.Writer, run *result.Run) error {
	env := []string{}
	for _, name := range slices.Sorted(maps.Keys(run.Settings)) {
		env = append(env, name+"="+run.Settings[name])
	}
	results, mean, wrong := []object{}, result.NewMeanBusBW(run.Method.Across), 0
	for _, line := range result.MergedLines(run.Results, run.Method.Across) {
		results = append(results, jsonLine(run.Method, line))
		mean.AddLine(line)
	}
	for _, row := range run.Results {
		if row.Check == result.Wrong {
			wrong++
		}
	}
	document := object{
		"version": jsonVersion, "generator": "ncclbench " + run.Version, "args": run.Args, "env": env,
		"start_time":   run.Started.Format(time.DateTime),
		"end_time":     run.Started.Add(time.Duration(run.Seconds * float64(time.Second))).Format(time.DateTime),
		"nccl_version": versionCode(run.Libraries.NCCL.Version), "config": jsonConfig(run), "results": results,
		"errors": []string{run.Reason},
	}
	if ranToItsEnd(run) {
		reached := "unchecked"
		if floor := run.Method.MinMeanBusBW; floor > 0 {
			reached = strconv.FormatBool(mean.Reaches(floor))
		}
		document["out_of_bounds"] = object{"count": wrong, "okay": strconv.FormatBool(wrong == 0)}
		document["average_bus_bandwidth"] = object{"bandwidth": mean.Value(), "okay": reached}
	}
	return json.NewEncoder(w).Encode(document)
}

func jsonConfig(run *result.Run) object {
	m := run.Method
	devices := []object{}
	for _, rank := range run.Ranks {
		index, pci, name := deviceOf(rank)
		devices = append(devices, object{
			"rank": rank.Rank, "group": rank.Group, "pid": rank.PID, "hostname": rank.Host,
			"device": index, "device_hex": pci, "device_info": name,
		})
	}
	config := object{
		"nthreads": m.Threads, "ngpus": m.GPUsPerThread, "minimum_bytes": m.MinBytes, "maximum_bytes": m.MaxBytes,
		"warmup_iters": m.Warmups, "iterations": m.Iterations, "aggregated_iterations": m.Aggregate,
		"validation": m.Checks, "graph": m.GraphLaunches, "per_iter_skip": m.TailSkip, "devices": devices,
		"blocking_collectives": strconv.FormatBool(m.Blocking != result.NonBlocking),
		"per_iter_timing":      strconv.FormatBool(m.Tail), "parallel_init": strconv.FormatBool(m.ParallelInit),
	}
	if m.StepFactor > 1 {
		config["step_factor"] = m.StepFactor
	} else {
		config["step_bytes"] = m.StepBytes
	}
	return config
}

func jsonLine(m result.Method, line result.Line) object {
	first := line.First()
	entry := object{
		"size": first.Bytes, "count": first.Count, "type": first.Type, "redop": redopColumn(first),
		"root": fmt.Sprintf("%6d", first.Root), "actual_iterations": first.Iterations, "experiment_name": "",
	}
	for key, row := range map[string]*result.Row{"out_of_place": line.Out, "in_place": line.In} {
		if entry[key] = nil; row == nil {
			continue
		}
		alg, bus := row.Bandwidths()
		timing := object{"time": row.Time, "alg_bw": alg, "bus_bw": bus, "nwrong": row.WrongElements}
		if m.CPUTime {
			delete(timing, "time")
			timing["cpu_time"] = row.CPUTime
		}
		if row.Check == result.Unchecked {
			timing["nwrong"] = nil
		}
		if entry[key] = timing; row.Tail != nil {
			entry[key+"_per_iter"] = jsonTail(m, row.Tail)
		}
	}
	return entry
}

func jsonTail(m result.Method, tail *result.Tail) object {
	summary := object{
		"skipped_iterations": m.TailSkip, "min_us": tail.Min, "max_us": tail.Max, "avg_us": tail.Mean, "p50_us": tail.P50,
		"p95_us": tail.P95, "p99_us": tail.P99, "stdev_us": tail.Stdev, "cv_pct": variation(tail), "times_us": tail.Times,
	}
	var processes [][]float32
	for ranks := range slices.Chunk(tail.RankTimes, max(1, m.Threads*m.GPUsPerThread)) {
		processes = append(processes, result.SlowestOfEach(ranks))
	}
	if len(processes) > 1 {
		summary["per_process_max_times_us"] = processes
	}
	return summary
}

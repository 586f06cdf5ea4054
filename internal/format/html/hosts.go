package html

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"ncclbench/internal/base/stats"
	"ncclbench/internal/base/units"
	"ncclbench/internal/result"
)

// host gathers one machine's ranks and their times.
type host struct {
	name  string
	ranks []int
	gpus  []string
	// times has the time of the host's slowest rank in each row that has rank times.
	// The time is 0 for a row in which the host took no part.
	times []float64
}

// notableSlowdown is how much slower than the median host a host must be to be highlighted.
const notableSlowdown = 0.05

// hostSection lists a run's hosts. It shows their times too, if the run recorded each rank's time.
func hostSection(run *result.Run) Section {
	if len(run.Ranks) == 0 {
		return Section{Caption: "This run does not record its hosts."}
	}
	rows := rowsWithRankTimes(run)
	hosts := gatherHosts(run, rows)
	table := Table{Header: []string{"host", "ranks", "GPU"}}
	for _, h := range hosts {
		gpus := strings.Join(slices.Compact(h.gpus), ", ")
		table.Rows = append(table.Rows, Row{Cells: []string{h.name, units.Ranks(h.ranks), gpus}})
	}
	if len(rows) == 0 {
		return Section{
			Caption: "This run does not record each rank's time.",
			Tables:  []Table{table},
		}
	}

	// Show the first size and the largest size, which may be the same.
	for _, index := range slices.Compact([]int{0, indexOfLargest(rows)}) {
		table.Header = append(table.Header, units.Bytes(rows[index].Bytes))
		for i, h := range hosts {
			table.Rows[i].Cells = append(table.Rows[i].Cells, timeOrDash(h.times[index]))
		}
	}
	table.Header = append(table.Header, "time compared with the median host (all rows)")
	for i, slowdown := range slowdownsFromMedian(hosts) {
		table.Rows[i].Cells = append(table.Rows[i].Cells, fmt.Sprintf("%+.1f%%", 100*slowdown))
		if slowdown > notableSlowdown {
			table.Rows[i].Tone = Unsure
		}
	}
	caption := fmt.Sprintf("The times are those of each host's slowest rank in %s. "+
		"Ranks wait for each other, so a slow host may not stand out here. "+
		"To find a slow host, run ncclbench diagnose.", rows[0].Series)
	return Section{Caption: caption, Tables: []Table{table}}
}

// rowsWithRankTimes returns the rows that moved data and have a time for each rank of their group.
func rowsWithRankTimes(run *result.Run) (rows []*result.Row) {
	groups := run.Groups()
	for i := range run.Results {
		row := &run.Results[i]
		hasEveryRank := len(row.RankTimes) > 0 && len(row.RankTimes) == len(groups[row.Group])
		if row.Moved() && hasEveryRank {
			rows = append(rows, row)
		}
	}
	return rows
}

// gatherHosts returns the run's hosts, each with its times in the given rows.
func gatherHosts(run *result.Run, rows []*result.Row) (hosts []*host) {
	byMachine := map[result.Machine]*host{}
	byRank := map[int]*host{}
	for _, rank := range run.Ranks {
		h := byMachine[rank.Machine()]
		if h == nil {
			h = &host{name: rank.Host, times: make([]float64, len(rows))}
			byMachine[rank.Machine()] = h
			hosts = append(hosts, h)
		}
		byRank[rank.Rank] = h
		h.ranks = append(h.ranks, rank.Rank)
		gpuName := ""
		if rank.GPU != nil {
			gpuName = rank.GPU.Name
		}
		h.gpus = append(h.gpus, gpuName)
	}
	groups := run.Groups()
	for i, row := range rows {
		for rankInGroup, rank := range groups[row.Group] {
			h := byRank[rank.Rank]
			h.times[i] = max(h.times[i], float64(row.RankTimes[rankInGroup]))
		}
	}
	return hosts
}

// indexOfLargest finds the largest size that has the series and placement of the first row.
func indexOfLargest(rows []*result.Row) (largest int) {
	for i, row := range rows {
		onFirstCurve := row.Series == rows[0].Series && row.Placement == rows[0].Placement
		if onFirstCurve && row.Bytes > rows[largest].Bytes {
			largest = i
		}
	}
	return largest
}

func timeOrDash(micros float64) string {
	if micros == 0 {
		return "-"
	}
	return units.Micros(micros)
}

// slowdownsFromMedian returns how much slower each host is than the median host, as a fraction.
// Each fraction is a geometric mean over the rows in which the host took part.
func slowdownsFromMedian(hosts []*host) []float64 {
	logSums := make([]float64, len(hosts))
	counts := make([]float64, len(hosts))
	for row := range hosts[0].times {
		var times []float64
		for _, h := range hosts {
			if h.times[row] > 0 {
				times = append(times, h.times[row])
			}
		}
		if len(times) == 0 {
			continue
		}
		median := stats.Median(times)
		for i, h := range hosts {
			if h.times[row] > 0 {
				logSums[i] += math.Log(h.times[row] / median)
				counts[i]++
			}
		}
	}
	slowdowns := make([]float64, len(hosts))
	for i := range hosts {
		slowdowns[i] = math.Expm1(logSums[i] / max(1, counts[i]))
	}
	return slowdowns
}

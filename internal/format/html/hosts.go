package html

import (
	"cmp"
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
	// times has the host's slowest rank in each timed row, or 0 if it took no part.
	times []float64
}

// hostSection lists a run's hosts, with their own times if the run recorded each rank's.
func hostSection(run *result.Run) Section {
	if len(run.Ranks) == 0 {
		return Section{Caption: "This run does not record its hosts."}
	}
	hosts, rows := timeHosts(run)
	t := Table{Header: []string{"host", "ranks", "GPU"}}
	for _, h := range hosts {
		t.Rows = append(t.Rows, Row{Cells: []string{h.name, units.Ranks(h.ranks), strings.Join(slices.Compact(h.gpus), ", ")}})
	}
	if len(rows) == 0 {
		return Section{Caption: "This run does not record each rank's time.", Tables: []Table{t}}
	}
	for _, at := range slices.Compact([]int{0, largestOf(rows)}) {
		t.Header = append(t.Header, units.Bytes(rows[at].Bytes))
		for i, h := range hosts {
			t.Rows[i].Cells = append(t.Rows[i].Cells, timeOrDash(h.times[at]))
		}
	}
	t.Header = append(t.Header, "all rows, against the median host")
	const notable = 0.05
	for i, change := range againstMedian(hosts) {
		t.Rows[i].Cells = append(t.Rows[i].Cells, fmt.Sprintf("%+.1f%%", 100*change))
		if change > notable {
			t.Rows[i].Tone = Unsure
		}
	}
	return Section{Tables: []Table{t}, Caption: "Each host's slowest rank, in " + rows[0].Series.String() +
		". Ranks wait for each other, so a slow host can hide here; ncclbench diagnose tests hosts apart."}
}

// timeHosts returns the hosts, and the rows that their times stand for.
func timeHosts(run *result.Run) (hosts []*host, rows []*result.Row) {
	groups := run.Groups()
	for i := range run.Results {
		if row := &run.Results[i]; row.Moved() && len(row.RankTimes) > 0 && len(row.RankTimes) == len(groups[row.Group]) {
			rows = append(rows, row)
		}
	}
	byMachine, byRank := map[result.Machine]*host{}, map[int]*host{}
	for _, rank := range run.Ranks {
		key := rank.Machine()
		if byMachine[key] == nil {
			byMachine[key] = &host{name: rank.Host, times: make([]float64, len(rows))}
			hosts = append(hosts, byMachine[key])
		}
		h := byMachine[key]
		byRank[rank.Rank], h.ranks = h, append(h.ranks, rank.Rank)
		h.gpus = append(h.gpus, cmp.Or(rank.GPU, &result.GPU{}).Name)
	}
	for i, row := range rows {
		for n, rank := range groups[row.Group] {
			h := byRank[rank.Rank]
			h.times[i] = max(h.times[i], float64(row.RankTimes[n]))
		}
	}
	return hosts, rows
}

// largestOf returns the index of the largest size on the first row's curve.
func largestOf(rows []*result.Row) (at int) {
	for i, row := range rows {
		if row.Series == rows[0].Series && row.Placement == rows[0].Placement && row.Bytes > rows[at].Bytes {
			at = i
		}
	}
	return at
}

func timeOrDash(micros float64) string {
	if micros == 0 {
		return "-"
	}
	return units.Micros(micros)
}

// againstMedian returns how much slower each host is than the median host, as a geometric mean over rows.
func againstMedian(hosts []*host) []float64 {
	sums, counts := make([]float64, len(hosts)), make([]float64, len(hosts))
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
				sums[i], counts[i] = sums[i]+math.Log(h.times[row]/median), counts[i]+1
			}
		}
	}
	for i := range sums {
		sums[i] = math.Expm1(sums[i] / max(1, counts[i]))
	}
	return sums
}

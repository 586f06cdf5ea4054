package test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// ncclTestsProgram returns the path of a link to ncclbench, named as a program of nccl-tests.
func ncclTestsProgram(t *testing.T, name string) string {
	folder := t.TempDir()
	launch{args: "links " + folder}.run(t).exits(0)
	return filepath.Join(folder, name)
}

func dataRows(output string) (rows [][]string) {
	for line := range strings.Lines(output) {
		if !strings.HasPrefix(line, "#") && strings.TrimSpace(line) != "" {
			rows = append(rows, strings.Fields(line))
		}
	}
	return rows
}

func parseNumber(t *testing.T, text string) float64 {
	value, err := strconv.ParseFloat(text, 64)
	must(t, err)
	return value
}

// compareWithNCCLTestsLogs repeats the command of each recorded nccl-tests log. It requires the
// same columns, and the same bandwidths for a given time.
func compareWithNCCLTestsLogs(t *testing.T, start func(ranks int, args string) launch) {
	logs, _ := filepath.Glob("testdata/nccl-tests/*.log")
	if len(logs) == 0 {
		t.Fatal("the recorded logs are missing")
	}
	header := regexp.MustCompile(
		`starting: (\w+)\n.*minBytes (\d+) maxBytes (\d+) step: (\d+)\(factor\).* iters: (\d+) agg`)
	for _, log := range logs {
		text, err := os.ReadFile(log)
		must(t, err)
		settings := header.FindStringSubmatch(string(text))
		theirs := dataRows(string(text))
		saved := filepath.Join(t.TempDir(), "saved.json")
		args := fmt.Sprintf("-b %s -e %s -f %s -n %s -d %s --save %s",
			settings[2], settings[3], settings[4], settings[5], theirs[0][2], saved)
		l := start(strings.Count(string(text), "#  Rank"), args)
		l.program = ncclTestsProgram(t, settings[1])
		p := l.run(t).exits(0)
		ours := dataRows(p.stdout.String())
		run, err := readResult(saved)
		must(t, err)
		if len(ours) != len(theirs) {
			p.fail("%d rows, but %s has %d", len(ours), log, len(theirs))
		}
		for i, their := range theirs {
			// A row has labels, then time, algbw, busbw and #wrong for each of two placements.
			our := ours[i]
			labels := len(their) - 8
			sameLabels := slices.Equal(our[:len(our)-8], their[:labels])
			if !sameLabels || our[labels+3] != their[labels+3] || our[labels+7] != their[labels+7] {
				p.fail("row %v, but %s has %v", our, log, their)
			}
			for placement, row := range run.Results[2*i : 2*i+2] {
				cells := their[labels+4*placement:]
				for column, bandwidth := range []*float64{row.AlgBW, row.BusBW} {
					want := parseNumber(t, cells[1+column])
					got := *cmp.Or(bandwidth, new(0.0)) * row.Time / parseNumber(t, cells[0])
					if math.Abs(got-want) > 0.005+want/1000 {
						p.fail("%s: at the time in %s, the bandwidth would be %.3f, not %.2f",
							row.Case, log, got, want)
					}
				}
			}
		}
	}
}

func TestNCCLTestsColumns(t *testing.T) {
	compareWithNCCLTestsLogs(t, func(ranks int, args string) launch {
		return launch{by: openMPI(t), ranks: ranks, args: args + " --backend mpi"}
	})
}

func TestWhatScriptsRelyOn(t *testing.T) {
	saved := filepath.Join(t.TempDir(), "out.json")
	p := launch{
		by:      openMPI(t),
		ranks:   2,
		program: ncclTestsProgram(t, "alltoall_perf_mpi"),
		env:     []string{"MY_TOKEN=secret", "NCCL_TESTS_MIN_BW=0.000001"},
		args:    "-b 8 -e 1M -f 4 -g 1 -o max --warmup_iters 2 --backend mpi -J " + saved,
	}.run(t).exits(0).says("note: -o max has no effect").prints(
		`^# ncclbench version \S+`,
		`(?m)^# nThread 1 nGpus 1 minBytes 8 maxBytes 1048576 step: 4\(factor\) `+
			`warmup iters: 2 iters: 20 agg iters: 1 validation: 1 graph: 0`,
		`(?m)^#  Rank  0 Group  0 Pid +\d+ on +\S+ device  0 \[\S+\] .*\n#  Rank  1 `,
		`(?m)^# +out-of-place +in-place *\n`+
			`# +size +count +type +redop +root( +time +algbw +busbw +#wrong){2} *\n`+
			`# +\(B\) +\(elements\)( +\(us\) +\(GB/s\) +\(GB/s\)){2} *$`,
		`(?m)^# Out of bounds values : 0 OK\n# Avg bus bandwidth    : [\d.]+ OK$`)

	var busbwSum, previousSize float64
	var rows int
	row := regexp.MustCompile(`^ +\d+ +\d+ +float +none +-1( +[\d.]+){3} +0( +[\d.]+){3} +N/A\n$`)
	// Scripts search for these words, so only the lines that have them in nccl-tests may use them.
	reserved := regexp.MustCompile(`^\s*\d|bandwidth| on |FAILED|out-of-place`)
	mayUseReserved := regexp.MustCompile(`^#(  Rank | Avg bus| +out-of-place)`)
	for line := range strings.Lines(p.stdout.String()) {
		switch {
		case row.MatchString(line):
			fields := strings.Fields(line)
			size := parseNumber(t, fields[0])
			if size < previousSize {
				p.fail("sizes do not ascend")
			}
			previousSize = size
			busbwSum += parseNumber(t, fields[7]) + parseNumber(t, fields[11])
			rows++
		case reserved.MatchString(line) && !mayUseReserved.MatchString(line):
			p.fail("a script would misread %q", line)
		}
	}

	var document struct {
		Results     []json.RawMessage
		OutOfBounds struct{ Count *int }        `json:"out_of_bounds"`
		Average     struct{ Bandwidth float64 } `json:"average_bus_bandwidth"`
	}
	text, err := os.ReadFile(saved)
	must(t, err)
	must(t, json.Unmarshal(text, &document))
	footer := regexp.MustCompile(`bandwidth +: (\S+)`).FindStringSubmatch(p.stdout.String())
	footerMean := parseNumber(t, footer[1])
	rowMean := busbwSum / float64(2*rows)
	wrongRowCount := rows != 9 || len(document.Results) != rows
	leaksSecret := strings.Contains(string(text), "secret")
	meansDiffer := math.Abs(footerMean-rowMean) > 0.006 ||
		math.Abs(footerMean/document.Average.Bandwidth-1) > 1e-4
	if wrongRowCount || *document.OutOfBounds.Count != 0 || leaksSecret || meansDiffer {
		p.fail("%d rows with a mean of %g; the JSON is %s", rows, rowMean, text)
	}
}

func TestNCCLTestsDefaultsAndFailures(t *testing.T) {
	l := launch{
		by:      openMPI(t),
		ranks:   2,
		program: ncclTestsProgram(t, "broadcast_perf"),
		args:    "--backend mpi -c 0",
	}
	l.run(t).exits(0).prints(
		`minBytes 33554432 maxBytes 33554432 step: 1048576\(bytes\) warmup iters: 1 iters: 20`,
		`(?m)^# Out of bounds values : 0 OK$`,
		`(?m)^# Nothing was checked`,
		`N/A.*N/A`)

	l.args = "--backend mpi -e 1K"
	l.env = []string{"NCCL_TESTS_MIN_BW=100000"}
	l.run(t).complains(1, "below 0.9 of NCCL_TESTS_MIN_BW").prints(`bandwidth    : [\d.]+ FAILED`)

	l.ranks = 4
	l.args = "--backend mpi -b 1K -e 4K -f 2 -S 1 -I 1 -M 1"
	l.env = []string{"NCCL_TESTS_SPLIT_MASK=1"}
	p := l.run(t).exits(0).prints(`Rank  3 Group  1`, `i_p99 +i_cv% +timestamp`, `GPU memory usage`)
	if rows := dataRows(p.stdout.String()); len(rows) != 3 || len(rows[0]) != 13+8+2 {
		p.fail("want one combined table of three rows, with ten more fields")
	}
}

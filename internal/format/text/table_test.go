package text

import (
	"fmt"
	"strings"
	"testing"

	"ncclbench/internal/result"
)

func TestTableStaysShortAndMarksDoubtfulRows(t *testing.T) {
	run := &result.Run{Status: result.OK, Backend: result.NCCL, Method: result.Method{Statistic: result.Median, Precision: 0.02}}
	for rank := range 1000 {
		run.Ranks = append(run.Ranks, result.Rank{Rank: rank, Host: fmt.Sprint("node", rank/8), GPU: &result.GPU{Name: "H100", UUID: fmt.Sprint(rank)}})
	}
	series := result.Series{Collective: "allreduce", Type: "float", Op: "sum", Root: result.NoRoot}
	run.Results = []result.Row{
		{Case: result.Case{Series: series, Placement: result.OutOfPlace, Bytes: 1024}, Count: 256, Time: 20, Low: 19, High: 21, Mean: 20, Stop: result.OutOfBudget},
		{Case: result.Case{Series: series, Placement: result.InPlace, Bytes: 1024}, Count: 256, Time: 10, Low: 9.9, High: 10.1, Mean: 15, Stop: result.Precise},
	}
	for i := range run.Results {
		run.Results[i].AlgBW, run.Results[i].BusBW, run.Results[i].Check = new(0.5), new(1.0), result.Correct
	}
	var out strings.Builder
	if err := Show(newTable(&out), run); err != nil {
		t.Fatal(err)
	}
	const want = `Ranks:     1000 on 125 hosts (node0, node1, node2, node3 and 121 more)
GPUs:      1000 × H100
Transport: unknown
Method:    median of batches

allreduce float sum
                            out-of-place                     in-place
      size       count      time    ±     algbw   busbw      time    ±     algbw   busbw  check
                              µs    %      GB/s    GB/s        µs    %      GB/s    GB/s
     1 KiB         256     20.00  5.0~    0.500    1.00     10.00  1.0!    0.500    1.00  ok

~ not settled to ±2% within its time; --max-time allows more.
! stalls: the mean is over 25% above the median.
Peak busbw 1.00 GB/s at 1 KiB; latency 20.00 µs at 1 KiB. All 2 checks passed.
`
	if out.String() != want {
		t.Errorf("got\n%s", &out)
	}
}

func TestALoneRanksCopyIsNoPeak(t *testing.T) {
	run := &result.Run{Status: result.OK, Ranks: []result.Rank{{Rank: 0}, {Rank: 1}, {Rank: 2, Group: 1}}}
	for group, speed := range []float64{7, 48} {
		series := result.Series{Collective: "sendrecv", Root: result.NoRoot, Group: group}
		run.Results = append(run.Results, result.Row{Case: result.Case{Series: series, Bytes: 1024}, Time: 1, AlgBW: &speed, BusBW: &speed})
	}
	run.CountRanksOfRows()
	var out strings.Builder
	if err := Show(newTable(&out), run); err != nil || !strings.Contains(out.String(), "Peak busbw 7.00 GB/s") {
		t.Errorf("got %v and\n%s", err, &out)
	}
}

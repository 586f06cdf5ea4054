package nccltests

import (
	"fmt"
	"io"
	"strings"
	"testing"

	"ncclbench/internal/result"
)

const validJSON = `{
"version":3,
"args":["/bin/broadcast_perf","-b","8","-g2","-R","1","--average=3"],
"env":["NCCL_ALGO=Ring","API_TOKEN=hidden"],
"nccl_version":2708,
"config":{
	"nthreads":1,"ngpus":2,"iterations":20,"validation":1,"blocking_collectives":"true",
	"devices":[
		{"rank":0,"hostname":"east","device":0,"device_hex":"0000:1b:00","device_info":"H100"},
		{"rank":2,"hostname":"west","device":0,"device_hex":"0000:1b:00","device_info":"H100"}]},
"results":[{
	"size":8,"count":2,"type":"float","redop":"none","root":"     1",
	"out_of_place":{"time":5.5,"alg_bw":0.001,"bus_bw":0.001,"nwrong":0.0},
	"in_place":{"time":6.5,"alg_bw":0.001,"bus_bw":0.001,"nwrong":null},
	"in_place_per_iter":{"p99_us":9,"avg_us":7}}],
"out_of_bounds":{"count":0,"okay":"true"},
"average_bus_bandwidth":{"okay":"unchecked"}}`

func TestReadJSON(t *testing.T) {
	run, err := ReadJSON([]byte(validJSON), nil)
	if err != nil {
		t.Fatal(err)
	}
	out, in := run.Results[0], run.Results[1]
	checkFields(t, []field{
		{"status", run.Status, "ok"},
		{"NCCL version", run.Libraries.NCCL.Version, "2.7.8"},
		{"ranks", len(run.Ranks), "4"},
		{"hosts", run.Hosts(), "[east west]"},
		{"shared GPU", run.SharedGPU, "false"},
		{"settings", run.Settings, "map[NCCL_ALGO:Ring]"},
		{"registration", run.Method.Registration, "1"},
		{"across", run.Method.Across, "max"},
		{"blocking", run.Method.Blocking, "1"},
		{"case", out.Case, "broadcast float root 1, 8 B out-of-place"},
		{"time", out.Time, "5.5"},
		{"out-of-place check", out.Check, "ok"},
		{"in-place check", in.Check, "unchecked"},
		{"p99", in.Tail.P99, "9"},
		{"mean", in.Tail.Mean, "7"},
	})
}

func TestReadJSONFaults(t *testing.T) {
	for _, test := range []struct{ old, replacement, want string }{
		{`"nwrong":0.0`, `"nwrong":3.0`, "failed nccl-tests found wrong data"},
		{`"unchecked"`, `"false"`, "failed the average bus bandwidth is below"},
		{`"out_of_bounds"`, `"x"`, "interrupted the run is cut short"},
		{`"time":5.5`, `"time":"nan"`, `damaged row 1 of "results": "nan" is not a value for time`},
		{`"time":5.5,`, ``, `damaged row 1`},
		{`"size":8,`, ``, `lacks its size`},
		{`"ngpus":2`, `"ngpus":2000000`, `impossible number of ranks`},
	} {
		document := strings.Replace(validJSON, test.old, test.replacement, 1)
		run, err := ReadJSON([]byte(document), nil)
		got := fmt.Sprint(err)
		if err == nil {
			got = string(run.Status) + " " + run.Reason
		}
		if !strings.Contains(got, test.want) {
			t.Errorf("with %s: got %q, want %q", test.replacement, got, test.want)
		}
	}
}

// checkReadRun checks what must be true of any run that a reader returns.
func checkReadRun(t *testing.T, run *result.Run) {
	if err := run.Write(io.Discard); err != nil {
		t.Errorf("the run cannot be saved: %v", err)
	}
	if run.Status == result.OK && len(run.Results) == 0 {
		t.Error("the run has status ok, but no rows")
	}
	for _, row := range run.Results {
		lacksFigures := row.Moved() && (row.Time <= 0 || row.BusBW == nil)
		wrongDataPassed := row.Check == result.Wrong && run.Status == result.OK
		if lacksFigures || wrongDataPassed {
			t.Errorf("impossible row %+v in a run that is %s", row, run.Status)
		}
	}
}

func FuzzReadJSON(f *testing.F) {
	f.Add([]byte(validJSON))
	f.Fuzz(func(t *testing.T, document []byte) {
		if run, err := ReadJSON(document, nil); err == nil {
			checkReadRun(t, run)
		}
	})
}

func FuzzReadLog(f *testing.F) {
	f.Add(validLog)
	f.Add(row1Label + "west:1:1 [0] NCCL INFO x\n" + row1Values)
	f.Add("# bytes N type root time algbw busbw delta\n8 2 int 0 0.1 1 1 0e+00\n")
	f.Fuzz(func(t *testing.T, text string) {
		runs, _ := ReadLog(strings.NewReader(text), nil)
		for _, run := range runs {
			checkReadRun(t, run)
		}
	})
}

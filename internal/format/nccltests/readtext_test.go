package nccltests

import (
	"bytes"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"ncclbench/internal/base/exit"
	"ncclbench/internal/collective"
	"ncclbench/internal/result"
)

const (
	logHead = `# nccl-tests version 2.19.6 nccl-headers=22803 nccl-library=22705
# Collective test starting: all_reduce_perf
# nThread 1 nGpus 1 minBytes 1024 maxBytes 4096 step: 4(factor) warmup iters: 1 iters: 20 agg iters: 2 validation: 1 graph: 3
#
# Using devices
#  Rank  0 Group  0 Pid     11 on   7a1b.lab device  0 [0000:1b:00] NVIDIA H100
#  Rank  1 Group  0 Pid     12 on       west device  0 [0000:1b:00] NVIDIA H100
#
#       size         count      type   redop    root     time   algbw   busbw  #wrong     time   algbw   busbw  #wrong
#        (B)    (elements)                               (us)  (GB/s)  (GB/s)             (us)  (GB/s)  (GB/s)
`
	logRow1  = "        1024           256     float     sum      -1    10.00    0.10    0.10       0    11.00    0.09    0.09       0\n"
	logRow2  = "        4096          1024     float     sum      -1    20.00    0.20    0.20       0    21.00    0.19    0.19       0\n"
	logFoot  = "# Out of bounds values : 0 OK\n# Avg bus bandwidth    : 0.145 \n"
	soundLog = logHead + logRow1 + logRow2 + logFoot
)

func mustReadLog(t *testing.T, text string) []*result.Run {
	t.Helper()
	runs, err := ReadLog(strings.NewReader(text), nil)
	if err != nil {
		t.Fatal(err)
	}
	return runs
}

func TestReadLog(t *testing.T) {
	run := mustReadLog(t, soundLog)[0]
	row := run.Results[3]
	got := fmt.Sprintln(run.Status, run.Libraries.NCCL.Version, run.Hosts(), run.SharedGPU, len(run.Results), row.Case, row.Count, row.Time, *row.BusBW, row.Check)
	if want := "ok 2.27.5 [7a1b.lab west] false 4 allreduce float sum, 4 KiB in-place 1024 21 0.19 ok\n"; got != want {
		t.Errorf("got  %swant %s", got, want)
	}
	want := result.Method{
		Statistic: result.Mean, Iterations: 20, Warmups: 1, Checks: 1, Aggregate: 2, Cycles: 1, GraphLaunches: 3,
		MinBytes: 1024, MaxBytes: 4096, StepFactor: 4, Threads: 1, GPUsPerThread: 1,
	}
	if run.Method != want {
		t.Errorf("method is %+v", run.Method)
	}
}

func TestReadLogThroughClutter(t *testing.T) {
	want := mustReadLog(t, soundLog)
	logs := map[string]string{
		"CRLF":          strings.ReplaceAll(soundLog, "\n", "\r\n"),
		"progress bar":  strings.Replace(soundLog, logRow2, "50%|##  |\r"+logRow2, 1),
		"another table": "# Size Latency\n1 2 3 4 5 6 7 8 9\n" + soundLog + "  65536  5000  11.2  11.1  0.17  1  2  3\n",
	}
	for _, prefix := range []string{
		"[1,0]<stdout>:", "[prterun-west-7@1,0]<stdout>: ", "Mon Jan  4 11:29:14 2027<stdout>:", "Mon Jan 14 11:29:14 2027[1,0]<stdout>:",
		" 0: ", "[0] ", "west: ", "job-1  | ", "2027-01-04T11:29:14.123456789Z ", "[pod/launcher/main] 2027-01-04T11:29:14+01:00 [1,0]<stdout>:", "\x1b[0m",
	} {
		logs[prefix] = prefix + strings.ReplaceAll(soundLog, "\n", "\n"+prefix)
	}
	for _, message := range []string{
		"7a1b:11:11 [0] NCCL INFO Channel 00 : 0 1\nwest:12:12 [0] NCCL INFO Ring  0  1  2  3\n",
		"[2027-01-04 11:29:14] 7a1b:11:11 [0] NCCL INFO Connected\n",
		"\nwest:12:12 [0] net.cc:7 NCCL WARN slow link\n",
		"other:12:12 [0] NCCL INFO from a host with no Rank line\n",
		"[1,1]<stdout>:west:12:12 [0] NCCL INFO tagged\n[1,0]<stdout>:",
	} {
		for _, after := range []string{"sum      -1", "0.20       0", "0.19       0"} {
			logs[message+after] = strings.Replace(soundLog, after, after+message, 1)
		}
	}
	for name, text := range logs {
		if got, err := ReadLog(strings.NewReader(text), nil); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%q changes the run (error: %v)", name, err)
		}
	}
}

func TestReadLogLayouts(t *testing.T) {
	const both = " time algbw busbw %[1]s time algbw busbw %[1]s"
	errorColumns, wrongColumns := fmt.Sprintf(both, "error"), fmt.Sprintf(both, "#wrong")
	for _, test := range []struct{ header, row, want string }{
		{"size count type" + errorColumns, "64 16 float 5.0 1 2 1e-07 6.0 1 2 N/A", "float 5 ok; float 6 unchecked; "},
		{"size count type redop" + errorColumns, "64 16 int 5.0 1 2 0e+00 6.0 1 2 0e+00", "int32 5 ok; int32 6 ok; "},
		{"size count type root" + errorColumns, "64 16 half 3 5.0 1 2 N/A 6.0 1 2 N/A", "half root 3 5 unchecked; half root 3 6 unchecked; "},
		{"size count type redop root" + wrongColumns, "64 16 float max 16215 1 2 0 1.8e+07 1 2 7", "float max 16215 ok; float max 1.8e+07 wrong; "},
		{"bytes N type op" + fmt.Sprintf(both, "res"), "64 16 char sum 0.5 1 2 0e+00 0.25 1 2 0e+00", "int8 sum 500 ok; int8 sum 250 ok; "},
		{"size count type" + errorColumns + "\n# (B) (elements) (ms)", "64 16 float 2.0 1 2 N/A 3.0 1 2 N/A", "float 2000 unchecked; float 3000 unchecked; "},
		{"size count type redop root" + wrongColumns + " algo proto nchannels", "64 16 fp8_e4m3 none -1 5.0 1 2 0 6.0 1 2 0 RING LL 4", "f8e4m3 5 ok; f8e4m3 6 ok; "},
		{"size count type redop root" + wrongColumns + " timestamp", "64 16 float -1 5.0 1 2 0 6.0 1 2 0 2027-01-02 16:56:07", "float 5 ok; float 6 ok; "},
		{"size count type redop root" + fmt.Sprintf(both, "#wrong i_min i_max i_p99 i_cv%"), "64 16 float none -1 5.0 1 2 0 4 9 9 20 6.0 1 2 0 4 9 9 20", "float 5 ok; float 6 ok; "},
	} {
		got := ""
		for _, row := range mustReadLog(t, "# "+test.header+"\n"+test.row+"\n"+logFoot)[0].Results {
			got += fmt.Sprintf("%s %v %s; ", strings.TrimPrefix(row.Series.String(), "unknown "), row.Time, row.Check)
		}
		if got != test.want {
			t.Errorf("%s: got %q, want %q", test.header, got, test.want)
		}
	}
}

func TestReadLogEndings(t *testing.T) {
	for name, test := range map[string]struct {
		text   string
		status result.Status
		code   exit.Code
		rows   int
	}{
		"dead":          {logHead, result.Failed, exit.Machine, 0},
		"cut":           {logHead + logRow1, result.Interrupted, exit.Machine, 2},
		"cut in a row":  {logHead + logRow1 + logRow2[:60], result.Interrupted, exit.Machine, 2},
		"failure":       {logHead + logRow1 + logRow2[:52] + "west: Test NCCL failure common.cu:401 'remote'\n", result.Failed, exit.Machine, 2},
		"timeout":       {logHead + logRow1 + "west: Test timeout (60s) common.cu:523\n", result.Timeout, exit.Timeout, 2},
		"wrong data":    {strings.Replace(soundLog, ": 0 OK", ": 2 FAILED", 1) + " .. west pid 12: Test failure common.cu:9\n", result.Failed, exit.BadVerdict, 4},
		"below a floor": {strings.Replace(soundLog, "0.145 ", "0.145 FAILED", 1), result.Failed, exit.BadVerdict, 4},
	} {
		runs := mustReadLog(t, test.text+soundLog)
		if run := runs[0]; len(runs) != 2 || runs[1].Status != result.OK ||
			run.Status != test.status || run.ExitCode != test.code || len(run.Results) != test.rows || len(run.Hosts()) != 2 {
			t.Errorf("%s: %d runs; the first is %s, code %d, with %d rows", name, len(runs), run.Status, run.ExitCode, len(run.Results))
		}
	}
	if notes := mustReadLog(t, logHead+logRow1[:60])[0].Notes; len(notes) != 1 || !strings.HasPrefix(notes[0], "line 11: damaged row") {
		t.Errorf("the row in which a log breaks off is noted as %q", notes)
	}
}

func TestReadLogRefusesDamage(t *testing.T) {
	for _, damage := range [][2]string{
		{"10.00", "1O.00"}, {"10.00", "-10.00"}, {"10.00", "nan"}, {"10.00", "N/A"}, {"10.00", "10,00"}, {"10.00", ""}, {"10.00", "10 00"},
		{"1024", "1x24"}, {"1024", ""}, {"float", "flaot"}, {"sum", "smu"}, {logRow1[:52], ""}, {logRow1[52:], "\n"}, {"0\n", "0 UCX WARN\n"},
	} {
		row := strings.Replace(logRow1, damage[0], damage[1], 1)
		for _, rest := range []string{logRow2 + logFoot, logFoot} {
			if _, err := ReadLog(strings.NewReader(logHead+row+rest), nil); err == nil || !strings.HasPrefix(err.Error(), "line 11: damaged row") {
				t.Errorf("%q gives error %v", row, err)
			}
		}
	}
	if _, err := ReadLog(strings.NewReader(logHead+strings.Repeat("x", MaxLineBytes+1)), nil); err == nil || !strings.Contains(err.Error(), "line 11 is longer") {
		t.Errorf("an endless line gives error %v", err)
	}
	if _, err := ReadLog(strings.NewReader("hello\n1 2 3\n"), nil); !errors.Is(err, ErrNoRun) {
		t.Errorf("other text gives error %v", err)
	}
}

func TestReadLogInfers(t *testing.T) {
	if row := mustReadLog(t, logHead+logRow1+logRow2+logRow1+logFoot)[0].Results[5]; row.Cycle != 1 {
		t.Errorf("sizes that start again are cycle %d", row.Cycle)
	}
	if !mustReadLog(t, strings.Replace(soundLog, "west", "7a1b.lab", 1))[0].SharedGPU {
		t.Error("two ranks on one device do not share it")
	}
	if rows := mustReadLog(t, strings.Replace(soundLog, "#  Rank  1", "#", 1))[0].Results; !rows[0].Moved() || rows[1].Moved() {
		t.Error("a lone rank moves data out of place, and none in place")
	}
	if row := mustReadLog(t, strings.Replace(soundLog, "all_reduce", "sendrecv", 1))[0].Results[0]; row.Op != result.NoOp {
		t.Errorf("sendrecv has operation %q", row.Op)
	}
	if row := mustReadLog(t, strings.Replace(soundLog, "validation: 1", "validation: 0", 1))[0].Results[0]; row.Check != result.Unchecked {
		t.Errorf("without validation a row is %q", row.Check)
	}
	if settings := mustReadLog(t, logHead+"west:1:1 [0] NCCL INFO NCCL_MAX_CTAS set by environment to 2.\n")[0].Settings; settings["NCCL_MAX_CTAS"] != "2" {
		t.Errorf("settings are %v", settings)
	}
}

func TestReadWhatWeWrite(t *testing.T) {
	run := mustReadLog(t, soundLog)[0]
	run.Tool, run.Backend, run.Args = "ncclbench", result.MPI, []string{"ncclbench", "allreduce"}
	run.Method.Statistic, run.Method.Iterations = result.Median, 0
	run.Ranks[0].GPU, run.Ranks[1].GPU, run.Results = nil, nil, run.Results[:3]
	var text, document bytes.Buffer
	writer := NewTextWriter(&text)
	if err := errors.Join(writer.Rows(run, run.Results), writer.End(run), WriteJSON(&document, run)); err != nil {
		t.Fatal(err)
	}
	fromJSON, err := ReadJSON(document.Bytes(), nil)
	if err != nil {
		t.Fatal(err)
	}
	for _, got := range []*result.Run{mustReadLog(t, text.String())[0], fromJSON} {
		if got.Tool != run.Tool || got.Backend != run.Backend || got.Method != run.Method || !reflect.DeepEqual(got.Results, run.Results) {
			t.Errorf("got %+v", got)
		}
	}
}

func TestCollectiveIn(t *testing.T) {
	for name, want := range map[string]*collective.Collective{
		"logs/nccl_All-Reduce8.log": collective.AllReduce, "reduce_scatter_perf_mpi": collective.ReduceScatter, "reduce.1.txt": collective.Reduce,
		"alltoall_v2.log": collective.AllToAll, "alltoallv_perf": collective.AllToAllV,
		"reduced.log": nil, "gather/1.log": nil, "allreduce+broadcast.log": nil,
	} {
		if got := CollectiveIn(name); got != want {
			t.Errorf("%s: got %v, want %v", name, got, want)
		}
	}
}

func BenchmarkReadDebugLog(b *testing.B) {
	const message = "[1,1]<stdout>:west:12:12 [0] NCCL INFO AllReduce: opCount 1f sendbuff 0x7f0000 recvbuff 0x7f8000 count 256 datatype 7\n" +
		"[1700000000.123456] [west:12  :0]   worker.c:1783 UCX  INFO    ep_cfg[2]: tag(tcp/eth0)\n"
	text := []byte(logHead + logRow1[:52] + strings.Repeat(message, 100_000) + logRow1[52:] + logFoot)
	b.SetBytes(int64(len(text)))
	b.ReportAllocs()
	for b.Loop() {
		if _, err := ReadLog(bytes.NewReader(text), nil); err != nil {
			b.Fatal(err)
		}
	}
}

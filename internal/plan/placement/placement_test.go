package placement

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"ncclbench/internal/hosthash"
	"ncclbench/internal/plan/roster"
	"ncclbench/internal/result"
)

// fleetOf reads processes written as "host:gpus", with one letter for each visible GPU.
func fleetOf(layout string, threads int) Fleet {
	f := Fleet{Threads: threads}
	var hashes []hosthash.Hash
	for process := range strings.FieldsSeq(layout) {
		host, gpus, _ := strings.Cut(process, ":")
		var survey Survey
		for index, uuid := range gpus {
			gpu := result.GPU{Index: index, UUID: string(uuid)}
			survey.GPUs = append(survey.GPUs, GPU{GPU: gpu})
		}
		f.Processes = append(f.Processes, roster.Process{Host: host})
		f.Surveys = append(f.Surveys, survey)
		hashes = append(hashes, hosthash.Of(host, ""))
	}
	for i, seat := range hosthash.Seats(hashes) {
		f.Processes[i].Seat = seat
	}
	return f
}

func TestPlacement(t *testing.T) {
	for _, c := range []struct {
		name, layout string
		threads      int
		share        bool
		// want is the GPU of each rank and its number of sharers, or the start of the error.
		want string
	}{
		{
			name:    "the usual",
			layout:  "a:AB a:AB b:CD b:CD",
			threads: 1,
			want:    "A1 B1 C1 D1",
		},
		{
			name:    "interleaved and uneven",
			layout:  "a:ABC b:D a:ABC a:ABC",
			threads: 1,
			want:    "A1 D1 B1 C1",
		},
		{
			name:    "one GPU a task",
			layout:  "a:B a:A",
			threads: 1,
			want:    "B1 A1",
		},
		{
			name:    "reordered lists",
			layout:  "a:BA a:AB",
			threads: 1,
			want:    "B1 A1",
		},
		{
			name:    "overlapping lists",
			layout:  "a:AB a:A",
			threads: 1,
			want:    "B1 A1",
		},
		{
			name:    "containers with one name",
			layout:  "pod:AB pod:CD pod:AB pod:CD",
			threads: 1,
			want:    "A1 C1 B1 D1",
		},
		{
			name:    "threads",
			layout:  "a:ABCD a:ABCD",
			threads: 2,
			want:    "A1 B1 C1 D1",
		},
		{
			name:    "sharing spreads evenly",
			layout:  "a:AB a:AB a:AB a:AB a:AB",
			threads: 1,
			share:   true,
			want:    "A3 B2 A3 B2 A3",
		},
		{
			name:    "sharing only where needed",
			layout:  "a:AB a:AB",
			threads: 1,
			share:   true,
			want:    "A1 B1",
		},
		{
			name:    "too many",
			layout:  "a:AB b:C b:C b:C",
			threads: 1,
			want: "more ranks than GPUs: b has 3 ranks and 1 GPU, " +
				"which leaves none for ranks 2-3 on b",
		},
		{
			name:    "bound to one GPU",
			layout:  "a:A a:A a:BC",
			threads: 1,
			want:    "two ranks on one GPU: ranks 0-1 on a can both use only A",
		},
		{
			name:    "two names for one machine",
			layout:  "pod1:A pod2:A",
			threads: 1,
			want:    "two ranks on one GPU: ranks 0-1 on pod1, pod2",
		},
	} {
		seats, err := fleetOf(c.layout, c.threads).Place(c.share)
		var words []string
		for _, seat := range seats {
			words = append(words, fmt.Sprint(seat.GPU.UUID, seat.Sharers))
		}
		got := strings.Join(words, " ")
		failedAsWanted := err != nil && strings.HasPrefix(err.Error(), c.want)
		if got != c.want && !failedAsWanted {
			t.Errorf("%s: %s, %v; want %s", c.name, got, err, c.want)
		}
	}
}

func TestNotes(t *testing.T) {
	f := fleetOf("a:A b:B b:C", 1)
	f.Surveys[1] = Survey{
		BoundCores: 1,
		RDMA:       true,
		Settings:   map[string]string{"NCCL_HOSTID": "x", "UCX_TLS": "rc"},
	}
	f.Surveys[2].Libraries.Driver.Version = "580"
	f.Surveys[2].RDMA = true

	notes := f.Notes()
	if len(notes) != 2 {
		t.Fatalf("got notes %q, want two", notes)
	}
	for i, want := range []string{"580 (rank 2 on b)", "no more cores than ranks: rank 1 on b"} {
		if !strings.Contains(notes[i], want) {
			t.Errorf("note %q does not contain %q", notes[i], want)
		}
	}
	if hosts := f.RDMAHosts(); !slices.Equal(hosts, []string{"b"}) {
		t.Errorf("RDMA on %v, want only b", hosts)
	}
}

func TestEachRankOfAProcessNeedsACore(t *testing.T) {
	f := fleetOf("a:ABCDEFGH b:IJKLMNOP", 8)
	f.Surveys[0].BoundCores = 9
	f.Surveys[1].BoundCores = 8
	if notes := f.Notes(); len(notes) != 1 || !strings.Contains(notes[0], "ranks 8-15 on b") {
		t.Errorf("notes %q", notes)
	}
}

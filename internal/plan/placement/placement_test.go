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
	f := Fleet{Roster: roster.Roster{Threads: threads}}
	var hashes []hosthash.Hash
	for process := range strings.FieldsSeq(layout) {
		host, gpus, _ := strings.Cut(process, ":")
		var survey Survey
		for index, uuid := range gpus {
			survey.GPUs = append(survey.GPUs, GPU{GPU: result.GPU{Index: index, UUID: string(uuid)}})
		}
		f.Processes, f.Surveys, hashes = append(f.Processes, roster.Process{Host: host}), append(f.Surveys, survey), append(hashes, hosthash.Of(host, ""))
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
		want         string
	}{
		{"the usual", "a:AB a:AB b:CD b:CD", 1, false, "A1 B1 C1 D1"},
		{"interleaved and uneven", "a:ABC b:D a:ABC a:ABC", 1, false, "A1 D1 B1 C1"},
		{"one GPU a task", "a:B a:A", 1, false, "B1 A1"},
		{"reordered lists", "a:BA a:AB", 1, false, "B1 A1"},
		{"overlapping lists", "a:AB a:A", 1, false, "B1 A1"},
		{"containers with one name", "pod:AB pod:CD pod:AB pod:CD", 1, false, "A1 C1 B1 D1"},
		{"threads", "a:ABCD a:ABCD", 2, false, "A1 B1 C1 D1"},
		{"sharing spreads evenly", "a:AB a:AB a:AB a:AB a:AB", 1, true, "A3 B2 A3 B2 A3"},
		{"sharing only where needed", "a:AB a:AB", 1, true, "A1 B1"},
		{"too many", "a:AB b:C b:C b:C", 1, false, "more ranks than GPUs: b has 3 ranks and 1 GPU, which leaves none for ranks 2-3 on b"},
		{"bound to one GPU", "a:A a:A a:BC", 1, false, "two ranks on one GPU: ranks 0-1 on a can both use only A"},
		{"two names for one machine", "pod1:A pod2:A", 1, false, "two ranks on one GPU: ranks 0-1 on pod1, pod2"},
	} {
		seats, err := fleetOf(c.layout, c.threads).Place(c.share)
		var words []string
		for _, seat := range seats {
			words = append(words, fmt.Sprint(seat.GPU.UUID, seat.Sharers))
		}
		if got := strings.Join(words, " "); got != c.want && (err == nil || !strings.HasPrefix(err.Error(), c.want)) {
			t.Errorf("%s: %s, %v; want %s", c.name, got, err, c.want)
		}
	}
}

func TestNotes(t *testing.T) {
	f := fleetOf("a:A b:B b:C", 1)
	f.Surveys[1] = Survey{BoundCores: 1, RDMA: true, Settings: map[string]string{"NCCL_HOSTID": "x", "UCX_TLS": "rc"}}
	f.Surveys[2].Libraries.Driver.Version, f.Surveys[2].RDMA = "580", true
	notes := f.Notes()
	if len(notes) != 2 || !strings.Contains(notes[0], "580 (rank 2 on b)") || !strings.Contains(notes[1], "no more cores than ranks: rank 1 on b") || !slices.Equal(f.RDMAHosts(), []string{"b"}) {
		t.Errorf("notes %q, RDMA on %v", notes, f.RDMAHosts())
	}
}

func TestEachRankOfAProcessNeedsACore(t *testing.T) {
	f := fleetOf("a:ABCDEFGH b:IJKLMNOP", 8)
	f.Surveys[0].BoundCores, f.Surveys[1].BoundCores = 9, 8
	if notes := f.Notes(); len(notes) != 1 || !strings.Contains(notes[0], "ranks 8-15 on b") {
		t.Errorf("notes %q", notes)
	}
}

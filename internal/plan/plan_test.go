package plan

import (
	"fmt"
	"strings"
	"testing"

	"ncclbench/internal/base/units"
	"ncclbench/internal/collective"
	"ncclbench/internal/result"
)

func resolve(t *testing.T, r Request) *Plan {
	t.Helper()
	r.Method.Aggregate = 1
	r.Method.Cycles = 1
	if r.Collectives == nil {
		r.Collectives = []*collective.Collective{collective.AllGather}
	}
	p, err := r.Resolve(NoVariables)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func size(bytes int64) *int64 { return &bytes }

func TestSizes(t *testing.T) {
	for want, r := range map[string]Request{
		"[4]":                 {MaxBytes: size(4)},
		"[4294967296]":        {MinBytes: size(4 * units.GiB)},
		"[0 1 2 4]":           {MinBytes: size(0), MaxBytes: size(5)},
		"[8 18 28]":           {MaxBytes: size(30), StepBytes: size(10)},
		"[33554432]":          {AsNCCLTests: true},
		"[32505856 33554432]": {AsNCCLTests: true, MinBytes: size(31 * units.MiB)},
		"[33554432 67108864]": {Backend: result.MPI, MinBytes: size(32 * units.MiB)},
		"[16384 35184372072448]": {
			MinBytes:   size(16384),
			MaxBytes:   size(units.MaxBytes),
			StepFactor: size(1<<31 - 1),
		},
	} {
		if got := fmt.Sprint(resolve(t, r).Sizes(units.MaxBytes)); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestEmptyAndRepeatedSizesAreLeftOut(t *testing.T) {
	for _, test := range []struct {
		asNCCLTests bool
		want        string
	}{
		{asNCCLTests: false, want: "[64 128]"},
		{asNCCLTests: true, want: "[0 0 64 64 128]"}, // nccl-tests keeps them
	} {
		p := resolve(t, Request{
			AsNCCLTests: test.asNCCLTests,
			MinBytes:    size(8),
			MaxBytes:    size(128),
			StepBytes:   size(30),
		})
		series, _, err := p.Expand(Abilities{}, []int{4})
		if err != nil {
			t.Fatal(err)
		}
		var got []int64
		for _, c := range p.Cases(series[0], p.Sizes(128), []int{4}) {
			if c.InPlace {
				got = append(got, c.Shape(4).Bytes)
			}
		}
		if fmt.Sprint(got) != test.want {
			t.Errorf("as nccl-tests %v: got %v, want %s", test.asNCCLTests, got, test.want)
		}
	}
}

func TestFit(t *testing.T) {
	const room = 100 * units.MiB
	for _, c := range []struct {
		request Request
		want    string // a part of the buffer size, the note and the error
	}{
		{Request{}, "67108864 sizes stop at 64 MiB"},
		{Request{MaxBytes: size(120 * units.MiB)}, "67108864  <nil>"},
		{Request{MaxBytes: size(units.GiB)}, "The largest size that fits is 100M"},
		{Request{MinBytes: size(128 * units.MiB)}, "does not fit"},
		{Request{AsNCCLTests: true, MinBytes: size(units.GiB)}, "104857600 sizes stop"},
	} {
		_, buffer, note, err := resolve(t, c.request).Fit(room, "rank 0", []int{2})
		if got := fmt.Sprintln(buffer, note, err); !strings.Contains(got, c.want) {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}

func TestWhatCannotRunIsSkippedOnlyUnderAll(t *testing.T) {
	ampere := Abilities{Backend: result.NCCL, NCCL: 22800, Compute: 80}
	everything := Request{
		Collectives:    collective.All,
		AllCollectives: true,
		Type:           "all",
		Op:             "all",
		Root:           "all",
	}
	series, skipped, err := resolve(t, everything).Expand(ampere, []int{3})
	const (
		// 10 types by 6 operations, for allreduce, reducescatter, and reduce at each of 3 roots.
		reductions = 10 * 6 * 5
		// 12 types, for 5 collectives without a root, and for 5 collectives at each of 3 roots.
		others = 12 * (5 + 5*3)
		// 3 reductions of 2 fp8 types by 6 operations, and hypercube for all 12 types.
		wantSkipped = 3*2*6 + 12
	)
	if len(series) != reductions+others || len(skipped) != wantSkipped || err != nil {
		t.Errorf("%d series, %d skipped, %v", len(series), len(skipped), err)
	}

	named := Request{
		Collectives: []*collective.Collective{collective.AllGather, collective.Hypercube},
		Type:        "all",
	}
	_, _, err = resolve(t, named).Expand(ampere, []int{3})
	if err == nil || !strings.Contains(err.Error(), "power of two") {
		t.Errorf("hypercube by name: %v", err)
	}
}

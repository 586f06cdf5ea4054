package job

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"ncclbench/internal/exit"
)

func TestThreadsExchangeAndAgree(t *testing.T) {
	const threads = 4
	var ending error
	code := Run(Config{
		Prepare:  func() (int, error) { return threads, nil },
		Conclude: func(err error, _ bool) error { ending = err; return exit.Silently(exit.CodeOf(err)) },
	}, func(team *Team) error {
		for round := range 20 {
			if team.Rank == round%threads {
				runtime.GC() // while the others spin, which must not hold it up
			}
			all, first := team.Allgather([]byte{byte(team.Rank)}), Share(team, round+team.Rank)
			if collected := Collect(team, team.Rank); !bytes.Equal(all, []byte{0, 1, 2, 3}) || first != round || (team.Rank == 0) != slices.Equal(collected, []int{0, 1, 2, 3}) {
				t.Errorf("rank %d got %v, %d and %v", team.Rank, all, first, collected)
			}
		}
		return team.Agree([]error{nil, errors.New("trouble"), errors.New("trouble"), nil}[team.Rank])
	})
	if code != exit.Machine || !regexp.MustCompile(`^ranks 1-2 on \S+: trouble$`).MatchString(ending.Error()) {
		t.Errorf("exit code %d, %v", code, ending)
	}
}

func TestStallsAreExplained(t *testing.T) {
	j := &Job{Roster: Roster{Threads: 2, Processes: []Process{{Host: "a"}, {Host: "b"}}}}
	stalled := func(waiting ...bool) *state {
		return &state{Stalled: true, Phases: []string{"x", "y"}, Waiting: waiting}
	}
	for want, r := range map[string]roll{
		"ranks 2-3 on b stopped answering":                   {states: []*state{stalled(false, false), nil}, silent: []int{1}},
		"ranks 2-3 on b stopped answering: the process died": {states: []*state{stalled(false, false), nil}, gone: []int{1}},
		`itself is stuck\.`:                                  {states: []*state{stalled(false, false), stalled(false, false)}},
		"the others wait for rank 3 on b, still y":           {states: []*state{stalled(true, true), stalled(true, false)}},
		"^<nil>$": {states: []*state{stalled(true, true), {}}},
	} {
		if got := fmt.Sprint(r.stallError(j, &Phase{Name: "x"}, time.Second)); !regexp.MustCompile(want).MatchString(got) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestInterfacesFollowNCCLsSetting(t *testing.T) {
	for setting, want := range map[string]string{"": "eth0 eth01 ib0", "eth": "eth0 eth01", "=eth0,ib": "eth0", "^eth,docker": "ib0"} {
		got := slices.DeleteFunc([]string{"docker0", "eth0", "eth01", "ib0"}, func(name string) bool { return !interfaceAllowed(name, setting) })
		if strings.Join(got, " ") != want {
			t.Errorf("%q allows %v", setting, got)
		}
	}
}

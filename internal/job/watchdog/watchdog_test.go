package watchdog

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"ncclbench/internal/plan/roster"
)

func TestStallsAreExplained(t *testing.T) {
	ranks := roster.Roster{Threads: 2, Processes: []roster.Process{{Host: "a"}, {Host: "b"}}}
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
		if got := fmt.Sprint(r.stallError(ranks, &Phase{Name: "x"}, time.Second)); !regexp.MustCompile(want).MatchString(got) {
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

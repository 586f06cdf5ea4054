package watchdog

import (
	"fmt"
	"regexp"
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
	bothBusy := stalled(false, false)
	bothWaiting := stalled(true, true)
	tests := []struct {
		roll rollCallResult
		want string // a regular expression
	}{
		{
			roll: rollCallResult{states: []*state{bothBusy, nil}, silent: []int{1}},
			want: "ranks 2-3 on b stopped answering",
		},
		{
			roll: rollCallResult{states: []*state{bothBusy, nil}, gone: []int{1}},
			want: "ranks 2-3 on b stopped answering: the process died",
		},
		{
			roll: rollCallResult{states: []*state{bothBusy, bothBusy}},
			want: `itself is stuck\.\n`,
		},
		{
			roll: rollCallResult{states: []*state{bothWaiting, stalled(true, false)}},
			want: `The other ranks are waiting for rank 3 on b \(still y\)`,
		},
		{
			roll: rollCallResult{states: []*state{bothWaiting, {Stalled: false}}},
			want: "^<nil>$",
		},
	}
	for _, test := range tests {
		got := fmt.Sprint(test.roll.stallError(ranks, &Phase{Name: "x"}, time.Second))
		if !regexp.MustCompile(test.want).MatchString(got) {
			t.Errorf("got %q, want %q", got, test.want)
		}
	}
}

func TestInterfacesFollowNCCLsSetting(t *testing.T) {
	wantBySetting := map[string]string{
		"":            "eth0 eth01 ib0",
		"eth":         "eth0 eth01",
		"=eth0,ib":    "eth0",
		"^eth,docker": "ib0",
	}
	for setting, want := range wantBySetting {
		var allowed []string
		for _, name := range []string{"docker0", "eth0", "eth01", "ib0"} {
			if interfaceAllowed(name, setting) {
				allowed = append(allowed, name)
			}
		}
		if got := strings.Join(allowed, " "); got != want {
			t.Errorf("%q allows %q, want %q", setting, got, want)
		}
	}
}

package job

import (
	"bytes"
	"errors"
	"regexp"
	"runtime"
	"slices"
	"testing"

	"ncclbench/internal/base/exit"
	"ncclbench/internal/job/exchange"
	"ncclbench/internal/job/watchdog"
)

func TestThreadsExchangeAndAgree(t *testing.T) {
	const threads = 4
	var ending error
	config := Config{
		Connect: func() (exchange.Exchange, error) { return exchange.Alone, nil },
		Prepare: func() (int, error) { return threads, nil },
		Watchdog: watchdog.Config{
			Conclude: func(err error, _ bool) error {
				ending = err
				return exit.Silently(exit.CodeOf(err))
			},
		},
	}
	code := Run(config, func(team *Team) error {
		for round := range 20 {
			if team.Rank == round%threads {
				runtime.GC() // the other ranks spin meanwhile, and must not block the collector
			}
			checkExchanges(t, team, round)
		}
		errorOfRank := []error{nil, errors.New("trouble"), errors.New("trouble"), nil}
		return team.Agree(errorOfRank[team.Rank])
	})
	want := regexp.MustCompile(`^ranks 1-2 on \S+: trouble$`)
	if code != exit.Machine || !want.MatchString(ending.Error()) {
		t.Errorf("got exit code %d and error %q", code, ending)
	}
}

// checkExchanges runs an Allgather, a Share and a Collect in a team of four ranks.
func checkExchanges(t *testing.T, team *Team, round int) {
	all := team.Allgather([]byte{byte(team.Rank)})
	if !bytes.Equal(all, []byte{0, 1, 2, 3}) {
		t.Errorf("rank %d: Allgather returned %v", team.Rank, all)
	}
	shared := team.Share(round + team.Rank)
	if shared != round {
		t.Errorf("rank %d: Share returned %d, want %d", team.Rank, shared, round)
	}
	collected := team.Collect(team.Rank)
	gotAll := slices.Equal(collected, []int{0, 1, 2, 3})
	wantAll := team.Rank == 0
	if gotAll != wantAll {
		t.Errorf("rank %d: Collect returned %v", team.Rank, collected)
	}
}

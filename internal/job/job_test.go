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
	code := Run(Config{
		Connect:  func() (exchange.Exchange, error) { return exchange.Alone, nil },
		Prepare:  func() (int, error) { return threads, nil },
		Watchdog: watchdog.Config{Conclude: func(err error, _ bool) error { ending = err; return exit.Silently(exit.CodeOf(err)) }},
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

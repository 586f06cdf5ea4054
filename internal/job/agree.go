package job

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"ncclbench/internal/base/exit"
	"ncclbench/internal/job/exchange"
	"ncclbench/internal/plan/roster"
)

// hello is what a process says of itself before any other work.
type hello struct {
	Version, Plan string
	Error         *exit.Error
	Unwatched     bool
}

// compareNotes refuses a job whose processes would not run the same steps. It
// works on processes, which may not even agree on their number of threads.
func (j *job) compareNotes(first *Team, prepared error) error {
	if j.exchange == exchange.Alone {
		return prepared
	}
	own := hello{Version: j.config.Version, Plan: j.config.Plan, Error: exit.From(prepared), Unwatched: !j.watchdog.JoinRing()}
	records, err := j.exchange.Gather(encode(own))
	first.must(err)
	var answer hello
	if first.Process == 0 {
		hellos := decodeAll[hello](first, records)
		answer.Error = exit.From(disagreement(hellos, j.roster))
		answer.Unwatched = slices.ContainsFunc(hellos, func(h hello) bool { return h.Unwatched })
	}
	record, err := j.exchange.Broadcast(encode(answer))
	first.must(err)
	first.must(json.Unmarshal(record, &answer))
	j.unwatched = answer.Unwatched
	j.watchdog.SetUnwatched(answer.Unwatched)
	if answer.Error != nil {
		return answer.Error
	}
	return nil
}

func disagreement(hellos []hello, ranks roster.Roster) error {
	where := ranks.WhereProcesses
	versions, plans, faults := make([]string, len(hellos)), make([]string, len(hellos)), make([]*exit.Error, len(hellos))
	for i, h := range hellos {
		versions[i], plans[i], faults[i] = h.Version, h.Plan, h.Error
	}
	if differences := ranks.Differences(versions); differences != "" {
		return exit.Errorf(exit.Machine, "the ranks run different versions of ncclbench: %s.\nInstall the same binary on every host", differences)
	}
	if err := merge(faults, where); err != nil {
		return err
	}
	if groups := roster.ByValue(plans); len(groups) > 1 {
		return exit.Usagef("the ranks have different plans: %s and %s differ in %s.\n"+
			"Give every rank the same flags, input files and NCCL_TESTS_* variables",
			where(groups[0].Members...), where(groups[1].Members...), firstDifference(groups[0].Value, groups[1].Value))
	}
	return nil
}

// firstDifference shows the first line at which two plans part.
func firstDifference(a, b string) string {
	left, right := strings.Split(a, "\n"), strings.Split(b, "\n")
	for i := range min(len(left), len(right)) {
		if left[i] != right[i] {
			const clutter = ", \t"
			return fmt.Sprintf("%s against %s", strings.Trim(left[i], clutter), strings.Trim(right[i], clutter))
		}
	}
	return "their length"
}

// merge makes one error of many, saying each message once, with those it came from.
func merge(faults []*exit.Error, where func(...int) string) error {
	messages := make([]string, len(faults))
	for i, fault := range faults {
		if fault != nil {
			messages[i] = fault.Message
		}
	}
	var merged []error
	for _, c := range roster.ByValue(messages) {
		switch fault := faults[c.Members[0]]; {
		case fault == nil || len(merged) == roster.ShownValues:
		case len(c.Members) == len(faults) && (len(faults) == 1 || fault.Code == exit.Usage):
			merged = append(merged, fault) // no host is to blame
		default:
			merged = append(merged, fmt.Errorf("%s: %w", where(c.Members...), fault))
		}
	}
	return errors.Join(merged...)
}

// Agree is called by every rank with its own error, or nil. If any has one, all
// get an InStep error that describes them, and must return it.
func (t *Team) Agree(err error) error {
	var merged error
	if faults := Collect(t, exit.From(err)); t.Rank == 0 {
		merged = merge(faults, t.Where)
	}
	if fault := Share(t, exit.From(merged)); fault != nil {
		return InStep(fault)
	}
	return nil
}

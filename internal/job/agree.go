package job

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"ncclbench/internal/exit"
)

// hello is what a process says of itself before any other work.
type hello struct {
	Version, Plan string
	Error         *exit.Error
	Unwatched     bool
}

// compareNotes refuses a job whose processes would not run the same steps. It
// works on processes, which may not even agree on their number of threads.
func (j *Job) compareNotes(first *Team, prepared error) error {
	if j.World == nil {
		return prepared
	}
	own := hello{Version: j.Version, Plan: j.Plan, Error: exit.From(prepared), Unwatched: !j.watch.joinRing()}
	records, err := j.World.Gatherv(encode(own))
	first.must(err)
	var answer hello
	if j.Index == 0 {
		hellos := decodeAll[hello](first, records)
		answer.Error = exit.From(disagreement(hellos, j.WhereProcesses))
		answer.Unwatched = slices.ContainsFunc(hellos, func(h hello) bool { return h.Unwatched })
	}
	record, err := j.World.Broadcast(encode(answer))
	first.must(err)
	first.must(json.Unmarshal(record, &answer))
	j.Unwatched = answer.Unwatched
	j.watch.unwatched.Store(answer.Unwatched)
	if answer.Error != nil {
		return answer.Error
	}
	return nil
}

func disagreement(hellos []hello, where func(...int) string) error {
	versions, plans, faults := make([]string, len(hellos)), make([]string, len(hellos)), make([]*exit.Error, len(hellos))
	for i, h := range hellos {
		versions[i], plans[i], faults[i] = h.Version, h.Plan, h.Error
	}
	if differences := Differences(versions, where); differences != "" {
		return exit.Errorf(exit.Machine, "the ranks run different versions of ncclbench: %s.\nInstall the same binary on every host", differences)
	}
	if err := merge(faults, where); err != nil {
		return err
	}
	if camps := campsOf(plans); len(camps) > 1 {
		return exit.Usagef("the ranks have different plans: %s and %s differ in %s.\n"+
			"Give every rank the same flags, input files and NCCL_TESTS_* variables",
			where(camps[0].members...), where(camps[1].members...), firstDifference(camps[0].value, camps[1].value))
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

// camp is those who hold one value.
type camp struct {
	value   string
	members []int
}

func campsOf(values []string) []camp {
	var camps []camp
	index := map[string]int{}
	for member, value := range values {
		if _, known := index[value]; !known {
			index[value], camps = len(camps), append(camps, camp{value: value})
		}
		camps[index[value]].members = append(camps[index[value]].members, member)
	}
	return camps
}

// mostCamps keeps a message short when every rank has something else to say.
const mostCamps = 4

// Differences says who holds which value, or returns "" if all hold the same.
func Differences(values []string, where func(...int) string) string {
	camps := campsOf(values)
	if len(camps) < 2 {
		return ""
	}
	var parts []string
	for _, c := range camps[:min(len(camps), mostCamps)] {
		parts = append(parts, fmt.Sprintf("%s (%s)", c.value, where(c.members...)))
	}
	if len(camps) > mostCamps {
		parts = append(parts, fmt.Sprintf("and %d more", len(camps)-mostCamps))
	}
	return strings.Join(parts, "; ")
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
	for _, c := range campsOf(messages) {
		switch fault := faults[c.members[0]]; {
		case fault == nil || len(merged) == mostCamps:
		case len(c.members) == len(faults) && (len(faults) == 1 || fault.Code == exit.Usage):
			merged = append(merged, fault) // no host is to blame
		default:
			merged = append(merged, fmt.Errorf("%s: %w", where(c.members...), fault))
		}
	}
	return errors.Join(merged...)
}

// Agree is called by every rank with its own error, or nil. If any has one, all
// get a Verdict that describes them, and must return it.
func (t *Team) Agree(err error) error {
	var merged error
	if faults := Collect(t, exit.From(err)); t.Rank == 0 {
		merged = merge(faults, t.Where)
	}
	return t.Decree(merged)
}

// Decree is like Agree, for an error that rank 0 found on behalf of all.
func (t *Team) Decree(err error) error {
	if fault := Share(t, exit.From(err)); fault != nil {
		return Verdict(fault)
	}
	return nil
}

package diagnosis

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"ncclbench/internal/base/exit"
	"ncclbench/internal/base/units"
	"ncclbench/internal/result"
)

// likeness is what runs must share to be compared.
type likeness struct {
	backend, collective string
	ranks               int
}

// FromLaunches judges saved runs of two hosts each.
func FromLaunches(launches []result.Launch, options Options) (*Report, error) {
	byKind := map[likeness][]result.Launch{}
	var skipped []string
	for _, launch := range launches {
		if len(launch.Hosts()) != 2 || len(launch.Groups()) > 1 {
			skipped = append(skipped, launch.Source)
			continue
		}
		for _, name := range collectivesOf(launch) {
			kind := likeness{launch.Backend, name, len(launch.Ranks)}
			byKind[kind] = append(byKind[kind], launch)
		}
	}
	if len(byKind) == 0 {
		return nil, exit.Usagef("--from needs runs of exactly two hosts each, and found none among %s", units.Count(len(launches), "run"))
	}

	b := builder{Fleet: &Fleet{Recorded: true}, units: map[string]int{}, ends: map[[2]int]int{}}
	for _, kind := range slices.SortedFunc(maps.Keys(byKind), func(a, b likeness) int {
		// The commonest kind comes first, and runs with no rows last.
		weight := func(kind likeness) int { return min(1, len(kind.collective)) * len(byKind[kind]) }
		return cmp.Or(weight(b)-weight(a), cmp.Compare(fmt.Sprint(a), fmt.Sprint(b)))
	}) {
		skipped = append(skipped, b.addLane(kind, byKind[kind])...)
	}
	r := Judge(b.Fleet, options, b.observations)
	r.About = []string{fmt.Sprintf("%s of %s; slow is %g%% below the healthy level",
		units.Count(len(b.observations), "measurement"), units.Count(len(b.Units), "host"), 100*options.Threshold)}
	if skipped != nil {
		r.Notes = append(r.Notes, "left out, as not of two hosts or without the size that the others share: "+units.List(skipped, 5))
	}
	return r, nil
}

// collectivesOf returns one empty name for a run that died before its first row.
func collectivesOf(launch result.Launch) []string {
	var names []string
	for _, row := range launch.Results {
		if !slices.Contains(names, row.Collective) {
			names = append(names, row.Collective)
		}
	}
	if names == nil {
		return []string{""}
	}
	return names
}

type builder struct {
	*Fleet
	units        map[string]int
	ends         map[[2]int]int // by unit and lane
	observations []Observation
}

// addLane compares like runs at the largest size that most of them have, and returns those that lack it.
func (b *builder) addLane(kind likeness, launches []result.Launch) (skipped []string) {
	runsWith := map[result.Case]int{}
	for _, launch := range launches {
		for _, row := range launch.Results {
			if row.Collective == kind.collective && row.Placement == result.OutOfPlace && row.Moved() && row.Cycle == launch.Results[0].Cycle {
				runsWith[row.Case]++
			}
		}
	}
	// A few runs that were cut short must not drag the rest down to a size where only latency shows.
	var common result.Case
	most := slices.Max(append(slices.Collect(maps.Values(runsWith)), 0))
	for c, runs := range runsWith {
		if 2*runs > most && cmp.Or(cmp.Compare(c.Bytes, common.Bytes), runs-runsWith[common], cmp.Compare(common.String(), c.String())) > 0 {
			common = c
		}
	}
	lane := len(b.Lanes)
	if kind.collective == "" && lane > 0 {
		lane = 0 // a run that died before its first row counts with the commonest kind
	} else {
		b.Lanes = append(b.Lanes, Lane{Name: fmt.Sprintf("%s of %s on %d ranks", kind.collective, units.Bytes(common.Bytes), kind.ranks)})
	}
	for _, launch := range launches {
		o := Observation{Stage: Screen, Source: launch.Source}
		for _, row := range launch.Results {
			if row.Case == common && row.Moved() {
				o.BusBW = max(o.BusBW, *row.BusBW)
			}
			if row.Check == result.Wrong && row.Collective == kind.collective {
				o.Wrong = row.String()
			}
		}
		if o.BusBW == 0 && launch.Status == result.OK {
			skipped = append(skipped, launch.Source)
			continue
		} else if o.BusBW == 0 {
			o.Failure = "the run " + launch.Ending()
		}
		for _, host := range launch.Hosts() {
			o.Ends = append(o.Ends, b.end(host, lane, kind.ranks/2))
		}
		if slices.Sort(o.Ends); o.Ends[0] == o.Ends[1] {
			skipped = append(skipped, launch.Source) // two machines under one name
			continue
		}
		b.observations = append(b.observations, o)
	}
	return skipped
}

func (b *builder) end(host string, lane, slots int) int {
	if _, known := b.units[host]; !known {
		b.units[host], b.Units = len(b.Units), append(b.Units, Unit{Host: host, Name: host})
	}
	unit := &b.Units[b.units[host]]
	unit.Slots = max(unit.Slots, slots)
	key := [2]int{b.units[host], lane}
	if _, known := b.ends[key]; !known {
		b.ends[key], b.Ends = len(b.Ends), append(b.Ends, End{Unit: key[0], Lane: lane})
		unit.Ends, b.Lanes[lane].Ends = append(unit.Ends, b.ends[key]), append(b.Lanes[lane].Ends, b.ends[key])
	}
	return b.ends[key]
}

package diagnosis

import (
	"ncclbench/internal/base/units"
	"ncclbench/internal/result"
)

// This file tells apart the links within a host that differ by design.

// path is the same for links that should be equally fast.
// It is empty between hosts, and between ranks that do not each have a GPU of their own.
type path struct {
	// via is empty if the driver does not say how the GPUs are connected.
	via result.Path
	// models are the names of the two GPUs, in sorted order.
	models [2]string
}

func (f *Fleet) pathBetween(a, b int) path {
	from, to := f.Ends[a], f.Ends[b]
	if !f.ByGPU || !f.isOwn(from.GPU) {
		return path{}
	}
	p := path{models: [2]string{min(from.GPU.Name, to.GPU.Name), max(from.GPU.Name, to.GPU.Name)}}
	if from.Paths != nil {
		p.via = from.Paths[to.LocalRank]
	}
	return p
}

// allOnNVLink reports whether every pair of the lane's GPUs has NVLinks to itself.
func (l *laneEvidence) allOnNVLink() bool {
	for i, a := range l.members {
		for _, b := range l.members[:i] {
			if !l.pathBetween(a, b).via.IsNVLink() {
				return false
			}
		}
	}
	return true
}

// name says which of a lane's links the level is for.
func (p *pathLevel) name(laneName string) string {
	if p.path.via == "" {
		return laneName
	}
	return laneName + " over " + string(p.path.via)
}

// levelsAcrossLanes returns the healthy level of each kind of path, over all the lanes.
// It leaves out what cannot be compared between lanes.
func (e *evidence) levelsAcrossLanes() map[path]float64 {
	speedsByPath := map[path][]float64{}
	for _, lane := range e.lanes {
		for _, level := range lane.levels {
			onlyMemory := e.ByGPU && level.path == path{}
			if level.speed > 0 && !e.Recorded && !onlyMemory {
				speedsByPath[level.path] = append(speedsByPath[level.path], level.speed)
			}
		}
	}
	levels := map[path]float64{}
	for path, speeds := range speedsByPath {
		levels[path] = healthyLevel(speeds, e.Threshold)
	}
	return levels
}

// noteUncompared names the units that have all the links of their kind, in the whole fleet.
// If such a unit is slow, there is no other link that could show it.
func (r *Report) noteUncompared() {
	e := r.evidence
	linksByPath := map[path]int{}
	for _, lane := range e.lanes {
		for _, level := range lane.levels {
			linksByPath[level.path] += len(level.links)
		}
	}
	var names []string
	for _, unit := range e.Units {
		ownLinks := map[path]int{}
		for _, end := range unit.Ends {
			for _, link := range e.ends[end].links {
				ownLinks[e.pathBetween(link.ends[0], link.ends[1])]++
			}
		}
		compared := len(ownLinks) == 0
		for path, links := range ownLinks {
			compared = compared || links < linksByPath[path]
		}
		if !compared {
			names = append(names, unit.Name)
		}
	}
	if names != nil && e.MinBusBW == 0 && (e.Quick || e.hasSeveralPairs()) {
		r.addNote("the speed of %s was not judged, because there are no other links of the "+
			"same kind to compare with", units.List(names, maxListedUnits))
	}
}

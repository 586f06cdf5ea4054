package compare

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"math"
	"path/filepath"

	"ncclbench/internal/base/console"
	"ncclbench/internal/base/exit"
	"ncclbench/internal/result"
)

// identity is equal for two copies of one launch.
type identity [sha256.Size]byte

// identify hashes what a launch measured and how it ended. So a launch that failed is never taken
// for a copy of one that passed.
func identify(launch result.Launch) identity {
	record := fmt.Appendln(nil, origin(launch), launch.Status, launch.ExitCode)
	for i := range launch.Results {
		row := &launch.Results[i]
		record = append(record, row.Collective+row.Type+row.Op+string(row.Check)...)
		for _, number := range []float64{float64(row.Bytes), row.Time, row.Mean} {
			record = binary.BigEndian.AppendUint64(record, math.Float64bits(number))
		}
	}
	return sha256.Sum256(record)
}

// origin tells apart two launches that measured the same times.
func origin(launch result.Launch) string {
	if launch.ID != "" {
		return launch.ID
	}
	isLog := launch.Tool == result.NCCLTests || isTextLog(launch.Run)
	if isLog && len(launch.Results) > 0 {
		// A log has no ID, but a copy of it names the same processes.
		var processes []string
		for _, rank := range launch.Ranks {
			processes = append(processes, fmt.Sprintf("%s:%d", rank.Host, rank.PID))
		}
		return fmt.Sprint(processes)
	}
	path, err := filepath.Abs(launch.Source)
	if err != nil {
		return launch.Source
	}
	return path
}

// withoutCopies keeps one copy of each launch, because copies would make the noise look smaller.
// It returns a usage error if a launch is on both sides.
func (c *Comparison) withoutCopies(sides [2][]result.Launch) (kept [2][]result.Launch, err error) {
	type place struct {
		side   int
		source string
	}
	seen := map[identity]place{}
	for side, launches := range sides {
		for _, launch := range launches {
			id := identify(launch)
			first, isCopy := seen[id]
			switch {
			case !isCopy:
				seen[id] = place{side: side, source: launch.Source}
				kept[side] = append(kept[side], launch)
			case first.side == side:
				c.notef("%s is left out: it is the same launch as %s", launch.Source, first.source)
			default:
				return kept, exit.Usagef("the baseline's %s is the same launch as "+
					"the candidate's %s; remove it from one side",
					console.Printable(first.source), console.Printable(launch.Source))
			}
		}
	}
	return kept, nil
}

// refuseUnnamedRuns returns a usage error if two runs in one log have the same case and do not
// name their collective. A job script often runs several collectives into one log, and their
// times must not be pooled.
func refuseUnnamedRuns(launches []result.Launch) error {
	type caseInFile struct {
		result.Case
		file string
	}
	measuredBy := map[caseInFile]*result.Run{}
	for _, launch := range launches {
		file := launch.File()
		for i := range launch.Results {
			key := caseInFile{Case: launch.Results[i].Case, file: file}
			if key.Collective != result.UnknownCollective {
				continue
			}
			if other := measuredBy[key]; other != nil && other != launch.Run {
				return exit.Usagef("%s has several runs that do not name their collective, "+
					"so they may be different collectives; "+
					"put each run in a file with the collective's name, "+
					"or give --collective if they are all the same", console.Printable(file))
			}
			measuredBy[key] = launch.Run
		}
	}
	return nil
}

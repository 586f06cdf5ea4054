package diagnose

import (
	"cmp"
	"fmt"
	"os"
	"strings"
	"sync"

	"ncclbench/internal/exit"
	"ncclbench/internal/job"
	"ncclbench/internal/measure"
	"ncclbench/internal/plan"
	"ncclbench/internal/report"
	"ncclbench/internal/result"
	"ncclbench/internal/session"
	"ncclbench/internal/units"
)

// The size of a transfer, unless -e gives one: enough to saturate a link.
const (
	DefaultBytes     = 256 * units.MiB
	DefaultHostBytes = 4 * units.MiB
)

var method = result.Method{
	Statistic: result.Median, Across: result.Slowest, Precision: 0.01, MaxSeconds: 0.1,
	Checks: 1, CheckEveryBatch: true, Warmups: 1, Aggregate: 1,
}

// Live is a scan of the job that it runs in. The ranks of a process share one.
type Live struct {
	Options
	Bytes int64

	// The watchdog may ask for a report while rank 0 is still at work.
	mutex    sync.Mutex
	fleet    *Fleet
	observed []Observation
	finished bool
}

// Run is one rank's part in the scan.
func (l *Live) Run(rank *session.Rank) error {
	// An MPI call cannot be aborted, so there a failure ends the job.
	bench := &measure.Bench{Rank: rank, Method: method, Tolerant: rank.Abilities.Backend == result.NCCL}
	room, who := bench.Room()
	if l.Bytes > room {
		return job.Verdict(plan.DoesNotFit(l.Bytes, room, who))
	}
	bench.Allocate(l.Bytes, room, nil)
	rounds, firstStart := 0, true
	job.Conduct(rank.Team, func(ask func(Round) []Observation) {
		fleet := liveFleet(rank.Snapshot())
		l.update(func() { l.fleet = fleet })
		Scan(fleet, l.Options, func(round Round) []Observation {
			rounds++
			fmt.Fprintf(os.Stderr, "round %d, %s: %s\n", rounds, round.Stage, units.Count(len(round.Sets), "set"))
			observations := ask(round)
			l.update(func() { l.observed = append(l.observed, observations...) })
			rank.Add(nil)
			return observations
		})
		l.update(func() { l.finished = true })
	}, func(round Round) []Observation {
		defer func() { firstStart = false }()
		return l.observe(bench, round, firstStart)
	})
	if rank.Rank != 0 {
		return nil
	}
	return job.Verdict(exit.Silently(l.Report(rank.Snapshot()).ExitCode))
}

func (l *Live) update(change func()) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	change()
}

// liveFleet blames hosts or, where there is only one, its GPUs.
func liveFleet(run *result.Run) *Fleet {
	f := &Fleet{SharedGPU: run.SharedGPU}
	oneHost := len(run.Hosts()) == 1
	for _, rank := range run.Ranks {
		end, name, lane := End{Unit: rank.Node, Lane: rank.LocalRank, GPU: rank.GPU}, rank.Host, fmt.Sprint("rail ", rank.LocalRank)
		if oneHost {
			end.Unit, end.Lane, name, lane = rank.Rank, 0, fmt.Sprintf("%s rank %d", rank.Host, rank.Rank), rank.Host
			if rank.GPU != nil && !run.SharedGPU {
				name = fmt.Sprintf("%s GPU %s", rank.Host, rank.GPU.PCI)
			}
		}
		if end.Unit == len(f.Units) {
			f.Units = append(f.Units, Unit{Host: rank.Host, Name: name})
		}
		if end.Lane == len(f.Lanes) {
			f.Lanes = append(f.Lanes, Lane{Name: lane})
		}
		unit := &f.Units[end.Unit]
		f.Ends, unit.Ends, f.Lanes[end.Lane].Ends = append(f.Ends, end), append(unit.Ends, rank.Rank), append(f.Lanes[end.Lane].Ends, rank.Rank)
		// A lone rank only copies, which says something of a GPU that it has to itself, and nothing of a busy host.
		if unit.Slots++; rank.GPU != nil && !run.SharedGPU {
			unit.Kind = fmt.Sprint(unit.Slots, rank.GPU.Name)
		} else if rank.GPU == nil && unit.Slots > 1 {
			unit.Kind = fmt.Sprint(unit.Slots)
		}
	}
	return f
}

// Report says what has been learned so far, given how the job stands.
func (l *Live) Report(run *result.Run) *Report {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	r := Judge(cmp.Or(l.fleet, new(Fleet)), l.Options, l.observed)
	r.About = append(report.Header(run), fmt.Sprintf("%-11s%s a transfer, checked; slow is %g%% below the healthy level", "Method:", units.Bytes(l.Bytes), 100*l.Threshold))
	if run.SocketsDespiteRDMA {
		r.finding("NCCL uses sockets between hosts that have active RDMA ports")
	}
	if l.MinBusBW > 0 && result.OnOneDevice(run.Ranks) {
		r.finding("--min-busbw %g cannot pass with one device: no link was exercised", l.MinBusBW)
	}
	r.WrongData, r.Verified = run.WrongData, run.Verified
	if r.WrongData != "" && len(r.Suspects)+len(r.Findings) == 0 {
		r.finding("%s", r.WrongData)
	}
	r.Conclude()
	if r.Unfinished = !l.finished; r.Unfinished {
		r.Status, r.ExitCode = run.Status, run.ExitCode
		reason, _, _ := strings.Cut(run.Reason, "\n")
		r.Verdict = "INCOMPLETE: " + reason
	}
	return r
}

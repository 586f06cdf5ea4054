package diagnosis

import (
	"cmp"
	"fmt"
	"strings"

	"ncclbench/internal/base/exit"
	"ncclbench/internal/result"
	"ncclbench/internal/verdict"
)

// FleetOf blames hosts or, where there is only one, its GPUs.
func FleetOf(run *result.Run) *Fleet {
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

// JudgeLive draws the verdict of a live job, from what it has observed so far.
func JudgeLive(run *result.Run, envelope verdict.Envelope, scan LiveScan, options Options) *Report {
	r := Judge(cmp.Or(scan.Fleet, new(Fleet)), options, scan.Observations)
	if run.SocketsDespiteRDMA {
		r.finding("NCCL uses sockets between hosts that have active RDMA ports")
	}
	if options.MinBusBW > 0 && result.OnOneDevice(run.Ranks) {
		r.finding("--min-busbw %g cannot pass with one device: no link was exercised", options.MinBusBW)
	}
	if run.WrongData != "" && len(r.Suspects)+len(r.Findings) == 0 {
		r.finding("%s", run.WrongData)
	}
	r.Envelope = envelope
	if scan.Finished {
		r.ExitCode, r.Reason = exit.OK, ""
		r.conclude()
		return r
	}
	reason, _, _ := strings.Cut(run.Reason, "\n")
	r.Unfinished, r.Verdict = true, "INCOMPLETE: "+reason
	return r
}

// LiveScan is how far the scan of a live job has come.
type LiveScan struct {
	Fleet        *Fleet
	Observations []Observation
	// Finished is false while the scan runs, and stays so if the job ends first.
	Finished bool
}

package diagnosis

import (
	"fmt"
	"strings"

	"ncclbench/internal/base/exit"
	"ncclbench/internal/result"
	"ncclbench/internal/verdict"
)

// FleetOf returns the fleet of a live job. Its units are the hosts, or the GPUs if there is only
// one host.
func FleetOf(run *result.Run) *Fleet {
	f := &Fleet{SharedGPU: run.SharedGPU}
	oneHost := len(run.Hosts()) == 1
	machinesNamed := map[string]int{}
	for _, host := range run.Hosts() {
		machinesNamed[host]++
	}
	for _, rank := range run.Ranks {
		hasOwnGPU := rank.GPU != nil && !run.SharedGPU
		end := End{Unit: rank.Node, Lane: rank.LocalRank, GPU: rank.GPU}
		unitName := rank.Host
		if machinesNamed[rank.Host] > 1 {
			unitName = fmt.Sprintf("%s (node %d)", rank.Host, rank.Node)
		}
		laneName := fmt.Sprint("rail ", rank.LocalRank)
		if oneHost {
			end = End{Unit: rank.Rank, Lane: 0, GPU: rank.GPU}
			laneName = rank.Host
			unitName = fmt.Sprintf("%s rank %d", rank.Host, rank.Rank)
			if hasOwnGPU {
				unitName = fmt.Sprintf("%s GPU %s", rank.Host, rank.GPU.PCI)
			}
		}
		end.Domain = rank.NVLinkDomain
		f.Ends = append(f.Ends, end)

		if end.Lane == len(f.Lanes) {
			f.Lanes = append(f.Lanes, Lane{Name: laneName})
		}
		lane := &f.Lanes[end.Lane]
		lane.Ends = append(lane.Ends, rank.Rank)

		if end.Unit == len(f.Units) {
			f.Units = append(f.Units, Unit{Host: rank.Host, Name: unitName, Machine: rank.Node})
		}
		unit := &f.Units[end.Unit]
		unit.Ends = append(unit.Ends, rank.Rank)
		unit.Slots++
		// A single rank alone only copies memory. That is a fair test of a GPU that the rank has
		// to itself. It says nothing about a busy host, so such a unit gets no Kind.
		if hasOwnGPU {
			unit.Kind = fmt.Sprint(unit.Slots, rank.GPU.Name)
		} else if rank.GPU == nil && unit.Slots > 1 {
			unit.Kind = fmt.Sprint(unit.Slots)
		}
	}
	return f
}

// JudgeLive returns the verdict on a live job, from what it has observed so far.
func JudgeLive(run *result.Run, envelope verdict.Envelope, scan LiveScan, options Options) *Report {
	r := Judge(FleetOf(run), options, scan.Observations)
	if run.SocketsDespiteRDMA {
		r.addFinding("NCCL uses sockets between hosts that have active RDMA ports")
	}
	if options.MinBusBW > 0 && result.OnOneDevice(run.Ranks) {
		r.addFinding("--min-busbw %g cannot pass with one device: no link was exercised",
			options.MinBusBW)
	}
	if run.WrongData != "" && len(r.Suspects)+len(r.Findings) == 0 {
		r.addFinding("%s", run.WrongData)
	}
	r.Envelope = envelope
	if scan.Finished {
		r.ExitCode = exit.OK
		r.Reason = ""
		r.conclude()
		return r
	}
	reason, _, _ := strings.Cut(run.Reason, "\n")
	r.Unfinished = true
	r.Verdict = "INCOMPLETE: " + reason
	return r
}

// LiveScan is how far the scan of a live job has come.
type LiveScan struct {
	Observations []Observation
	// Finished is false while the scan runs, and stays false if the job ends first.
	Finished bool
}

package session

import (
	"cmp"

	"ncclbench/internal/base/exit"
	"ncclbench/internal/base/units"
	"ncclbench/internal/plan"
	"ncclbench/internal/plan/placement"
	"ncclbench/internal/result"
	"ncclbench/internal/session/record"
)

// assignment is rank 0's answer to the surveys.
type assignment struct {
	Refusal   *exit.Error
	Target    record.Target
	Abilities plan.Abilities
	// GPU and Sharers have an entry for each rank. Sharers divide one memory: a GPU's, or a host's.
	GPU, Sharers []int
	// MostSharers is the most ranks on one GPU.
	MostSharers int
}

// assign runs on rank 0.
func (p *process) assign(r *Rank) assignment {
	fleet := r.fleet
	a := assignment{
		Target: p.target, Abilities: plan.Abilities{Backend: p.Backend}, MostSharers: 1,
		GPU: make([]int, r.Team.Size), Sharers: make([]int, r.Team.Size),
	}
	var seats []placement.Seat
	var err error
	if p.Backend == result.NCCL {
		// Scripts around nccl-tests share a GPU by telling NCCL itself.
		told := p.settings["NCCL_MULTI_RANK_GPU_ENABLE"] == "1" || p.settings["NCCL_HOSTID"] != ""
		seats, err = fleet.Place(p.ShareGPU || p.AsNCCLTests && told)
	}
	if err == nil {
		err = p.Expect.Check(fleet, seats)
	}
	if err != nil {
		return assignment{Refusal: exit.From(err)}
	}

	ranks, nodes := make([]result.Rank, r.Team.Size), fleet.Nodes()
	for rank, seat := range fleet.Seats() {
		survey := &fleet.Surveys[rank/r.Team.Threads]
		ranks[rank] = result.Rank{Rank: rank, Host: r.Team.Host(rank), LocalRank: seat.Local, Node: seat.Node, PID: survey.PID}
		a.Sharers[rank] = len(nodes[seat.Node])
		if seats != nil {
			gpu := &seats[rank].GPU
			ranks[rank].GPU, a.GPU[rank], a.Sharers[rank] = &gpu.GPU, gpu.Index, seats[rank].Sharers
			a.MostSharers = max(a.MostSharers, seats[rank].Sharers)
			a.Abilities.NCCL = min(cmp.Or(a.Abilities.NCCL, survey.NCCL), survey.NCCL)
			a.Abilities.Compute = min(cmp.Or(a.Abilities.Compute, gpu.Compute), gpu.Compute)
		}
	}
	r.Record(func(run *result.Run) {
		run.Ranks, run.SharedGPU, run.Libraries = ranks, a.MostSharers > 1, fleet.Surveys[0].Libraries
		run.Libraries.MPI = p.mpi
	})
	for _, note := range fleet.Notes() {
		r.Note(note)
	}
	if hosts := fleet.HostsWithIdleGPUs(seats); p.wantsEveryGPU && hosts != nil {
		r.Note("not every GPU is tested on " + units.List(hosts, 4) + "; start one rank for each GPU, or use -g")
	}
	if r.Team.Unwatched() {
		r.Note("the ranks cannot reach each other over TCP, so a timeout could not name the one that stopped; check NCCL_SOCKET_IFNAME and the firewall")
	}
	return a
}

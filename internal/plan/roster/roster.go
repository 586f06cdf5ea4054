// Package roster says which ranks a job has and where they run, and names them in messages.
//
// A job is a list of processes. Every process runs the same number of ranks, each on a thread of
// its own. Ranks are numbered process by process: with 4 threads, process 1 runs ranks 4 to 7.
// "Node" and "host" both mean a machine. In this package, Node is its number and Host is its name.
package roster

import (
	"ncclbench/internal/base/units"
	"ncclbench/internal/hosthash"
)

// MaxThreads is the most ranks in one process.
const MaxThreads = 256

// Process is one member of the job.
type Process struct {
	Host string
	hosthash.Seat
}

// Roster lists the processes of a job.
type Roster struct {
	Processes []Process
	// Threads is the number of ranks in each process. The first rank of process p is p×Threads.
	Threads int
}

// Ranks returns the number of ranks.
func (r Roster) Ranks() int { return len(r.Processes) * r.Threads }

// Seats returns the seat of each rank. In these seats, Local counts ranks, not processes.
func (r Roster) Seats() []hosthash.Seat {
	seats := make([]hosthash.Seat, r.Ranks())
	for rank := range seats {
		seats[rank] = r.Processes[rank/r.Threads].Seat
		seats[rank].Local = seats[rank].Local*r.Threads + rank%r.Threads
	}
	return seats
}

// Nodes returns the ranks of each host.
func (r Roster) Nodes() (nodes [][]int) {
	for rank, seat := range r.Seats() {
		if seat.Node == len(nodes) {
			nodes = append(nodes, nil)
		}
		nodes[seat.Node] = append(nodes[seat.Node], rank)
	}
	return nodes
}

// Host returns the name of a rank's host.
func (r Roster) Host(rank int) string { return r.Processes[rank/r.Threads].Host }

// Node returns the number of a rank's host.
func (r Roster) Node(rank int) int { return r.Processes[rank/r.Threads].Node }

// Where names ranks and their hosts for a message. The ranks must be in ascending order.
func (r Roster) Where(ranks ...int) string { return units.Where(ranks, r.Host) }

// WhereProcesses is like Where, for all ranks of the given processes.
func (r Roster) WhereProcesses(processes ...int) string {
	var ranks []int
	for _, process := range processes {
		for thread := range r.Threads {
			ranks = append(ranks, process*r.Threads+thread)
		}
	}
	return r.Where(ranks...)
}

// Package roster says which ranks a job has and where they run, and names them in messages.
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

// Roster says who the ranks are. Process p holds ranks p×Threads and up.
type Roster struct {
	Processes []Process
	Threads   int
}

// Ranks returns the number of ranks.
func (r Roster) Ranks() int { return len(r.Processes) * r.Threads }

// Seats returns where each rank sits, with Local counting ranks.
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

// Where names ascending ranks and their hosts.
func (r Roster) Where(ranks ...int) string { return units.Where(ranks, r.Host) }

// WhereProcesses names the ranks of ascending processes, and their hosts.
func (r Roster) WhereProcesses(processes ...int) string {
	var ranks []int
	for _, process := range processes {
		for thread := range r.Threads {
			ranks = append(ranks, process*r.Threads+thread)
		}
	}
	return r.Where(ranks...)
}

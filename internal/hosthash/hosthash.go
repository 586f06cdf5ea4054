// Package hosthash tells which processes share a machine.
//
// Each process hashes its host name and boot id, and the processes exchange the hashes. Processes
// with the same hash are on the same host. From the list of hashes, every process works out the
// same seats. A seat is the number of a process's host, and the process's local rank on that host.
//
// The name that reports show for a host is separate from the hash, and may come from the
// environment.
package hosthash

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"os"
)

// Hash identifies a host.
type Hash uint64

// Of hashes a host's identity. The whole name is used, since gpu1.east and gpu1.west are different
// machines. The boot id tells apart machines that have the same name.
func Of(hostname, bootID string) Hash {
	sum := sha256.Sum256([]byte(hostname + "\x00" + bootID))
	return Hash(binary.LittleEndian.Uint64(sum[:]))
}

// Local returns this host's hash.
func Local() Hash {
	// Errors are ignored, because either part alone still tells most hosts apart.
	hostname, _ := os.Hostname()
	bootID, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return Of(hostname, string(bootID))
}

// Name returns the name that reports show for this host. In a container the
// host name is the pod's name, so a node name from the environment is preferred.
// trustSlurm is false where Slurm's variables may be those of another host.
func Name(trustSlurm bool) string {
	hostname, _ := os.Hostname()
	if trustSlurm {
		hostname = cmp.Or(os.Getenv("SLURMD_NODENAME"), hostname)
	}
	return cmp.Or(os.Getenv("NCCLBENCH_NODE_NAME"), hostname, "unknown")
}

// Seat says on which host a process runs, and its position there.
type Seat struct {
	// Node is the host's number. Hosts are numbered in the order of their first process.
	Node int
	// Local is the local rank: the number of earlier processes on the same host.
	Local int
}

// Seats returns the seat of every process, given the hashes in rank order.
func Seats(hashes []Hash) []Seat {
	next := map[Hash]Seat{} // the seat that the next process on each host gets
	seats := make([]Seat, len(hashes))
	for process, hash := range hashes {
		seat, seen := next[hash]
		if !seen {
			seat.Node = len(next)
		}
		seats[process] = seat
		next[hash] = Seat{Node: seat.Node, Local: seat.Local + 1}
	}
	return seats
}

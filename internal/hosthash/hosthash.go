// Package hosthash tells which processes share a machine.
package hosthash

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"os"
)

// Hash identifies a host.
type Hash uint64

// Of hashes a host's identity. The name is used whole, since gpu1.east and
// gpu1.west are different machines, and the boot id separates machines that share a name.
func Of(hostname, bootID string) Hash {
	sum := sha256.Sum256([]byte(hostname + "\x00" + bootID))
	return Hash(binary.LittleEndian.Uint64(sum[:]))
}

// Local returns this host's hash.
func Local() Hash {
	hostname, _ := os.Hostname()                                // either part alone
	bootID, _ := os.ReadFile("/proc/sys/kernel/random/boot_id") // still tells most hosts apart
	return Of(hostname, string(bootID))
}

// Name returns the name that reports show for this host. In a container the
// host name is the pod's, so a node name from the environment comes first.
// trustSlurm is false where Slurm's variables may be those of another host.
func Name(trustSlurm bool) string {
	hostname, _ := os.Hostname()
	if trustSlurm {
		hostname = cmp.Or(os.Getenv("SLURMD_NODENAME"), hostname)
	}
	return cmp.Or(os.Getenv("NCCLBENCH_NODE_NAME"), hostname, "unknown")
}

// Seat is where a process sits.
type Seat struct {
	// Node numbers the hosts in the order of their first process.
	Node int
	// Local counts the earlier processes on the same host.
	Local int
}

// Seats places every process, given the hashes in rank order.
func Seats(hashes []Hash) []Seat {
	next := map[Hash]Seat{}
	seats := make([]Seat, len(hashes))
	for process, hash := range hashes {
		seat, seen := next[hash]
		if !seen {
			seat.Node = len(next)
		}
		seats[process], next[hash] = seat, Seat{seat.Node, seat.Local + 1}
	}
	return seats
}

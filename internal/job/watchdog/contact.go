package watchdog

import (
	"crypto/rand"
	"encoding/binary"
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"ncclbench/internal/hosthash"
	"ncclbench/internal/job/exchange"
	"ncclbench/internal/job/launcher"
	"ncclbench/internal/plan/roster"
)

// contact is what a process tells all the other processes in the job's first Allgather.
// Its size must never change. If it did, two versions of ncclbench could not get far enough to
// report that their versions differ.
type contact struct {
	// Hash and Name identify the process's host.
	Hash hosthash.Hash
	Name [256]byte
	// Token must be in every request to the process, so that only the job's processes can call it.
	Token [16]byte
	Port  uint16
	// Addresses are the host's IP addresses. Unused entries are zero.
	Addresses [4][16]byte
}

// Introduce opens this process's port, and learns where every process is.
// All processes call it together. threads is the number of ranks in this process.
func (w *Watchdog) Introduce(processes exchange.Exchange, threads int) (roster.Roster, error) {
	w.exchange = processes
	w.index = processes.Index()
	w.roster.Threads = threads
	err := w.exchangeContacts()
	return w.roster, err
}

// exchangeContacts opens the port, gathers every process's contact, and starts to answer calls.
func (w *Watchdog) exchangeContacts() error {
	own := contact{Hash: hosthash.Local()}
	// MPICH's launcher copies the SLURMD_NODENAME of its own host to every other host.
	trustSlurm := w.config.Launcher.Kind != launcher.Hydra || w.config.Launcher.OneHost()
	copy(own.Name[:], hosthash.Name(trustSlurm))
	_, _ = rand.Read(own.Token[:]) // it never fails
	bind := "127.0.0.1:0"
	if !w.config.Launcher.OneHost() {
		bind = ":0"
		for i, address := range reachableAddresses(len(own.Addresses)) {
			own.Addresses[i] = address.As16()
		}
	}
	// If the port cannot be opened, the job still runs. A timeout then cannot name the silent rank.
	var listener net.Listener
	if w.exchange.Count() > 1 {
		listener, _ = net.Listen("tcp", bind)
	}
	if listener != nil {
		own.Port = uint16(listener.Addr().(*net.TCPAddr).Port)
	}

	record, err := binary.Append(nil, binary.LittleEndian, own)
	if err != nil {
		return err
	}
	records, err := w.exchange.Allgather(record)
	if err != nil {
		return err
	}
	w.contacts = make([]contact, w.exchange.Count())
	if _, err := binary.Decode(records, binary.LittleEndian, w.contacts); err != nil {
		return fmt.Errorf("reading the ranks' addresses: %w", err)
	}
	w.roster.Processes = processesOf(w.contacts)
	w.connected.Store(true)
	if listener != nil {
		go w.serve(listener)
	}
	return nil
}

// processesOf works out each process's host, and its position on that host.
func processesOf(contacts []contact) []roster.Process {
	hashes := make([]hosthash.Hash, len(contacts))
	for i := range contacts {
		hashes[i] = contacts[i].Hash
	}
	processes := make([]roster.Process, len(contacts))
	for i, seat := range hosthash.Seats(hashes) {
		processes[i] = roster.Process{
			Host: unix.ByteSliceToString(contacts[i].Name[:]),
			Seat: seat,
		}
	}
	return processes
}

// reachableAddresses lists up to limit addresses of this host, IPv4 first.
// It uses only the interfaces that NCCL's own sockets may use.
func reachableAddresses(limit int) []netip.Addr {
	var found []netip.Addr
	// After an error there are no addresses. JoinRing then fails, and the job is unwatched.
	interfaces, _ := net.Interfaces()
	for _, device := range interfaces {
		isUp := device.Flags&net.FlagUp != 0
		if !isUp || !interfaceAllowed(device.Name, os.Getenv("NCCL_SOCKET_IFNAME")) {
			continue
		}
		addresses, _ := device.Addrs()
		for _, address := range addresses {
			prefix, err := netip.ParsePrefix(address.String())
			if err == nil && prefix.Addr().IsGlobalUnicast() {
				found = append(found, prefix.Addr())
			}
		}
	}
	slices.SortStableFunc(found, func(a, b netip.Addr) int { return a.BitLen() - b.BitLen() })
	return found[:min(len(found), limit)]
}

// interfaceAllowed reports whether a value of NCCL_SOCKET_IFNAME allows an interface. The value is
// a list of prefixes. A leading ^ excludes them, and a leading = makes them whole names.
func interfaceAllowed(name, setting string) bool {
	if setting == "" {
		setting = "^docker,virbr" // these bridges have the same address on every host
	}
	list, exclude := strings.CutPrefix(setting, "^")
	list, wholeNames := strings.CutPrefix(list, "=")
	listed := slices.ContainsFunc(strings.Split(list, ","), func(entry string) bool {
		if wholeNames {
			return name == entry
		}
		return strings.HasPrefix(name, entry)
	})
	if exclude {
		return !listed
	}
	return listed
}

// endpoint is an address and port at which a process listens.
type endpoint struct {
	netip.AddrPort
	// addressIndex is the address's index in contact.Addresses, or onThisHost for loopback.
	addressIndex int
}

const onThisHost = -1

// endpoints lists where this process can call another process, the most likely endpoint first.
// Hosts list their interfaces in the same order, so it starts at the index that last worked.
func (w *Watchdog) endpoints(process int) (endpoints []endpoint) {
	callee := &w.contacts[process]
	add := func(address netip.Addr, index int) {
		endpoints = append(endpoints, endpoint{
			AddrPort:     netip.AddrPortFrom(address, callee.Port),
			addressIndex: index,
		})
	}
	if callee.Hash == w.contacts[w.index].Hash || w.config.Launcher.OneHost() {
		loopback := netip.AddrFrom4([4]byte{127, 0, 0, 1})
		add(loopback, onThisHost)
	}
	lastGood := int(w.lastGoodAddress.Load())
	for offset := range callee.Addresses {
		index := (lastGood + offset) % len(callee.Addresses)
		if callee.Addresses[index] != [16]byte{} {
			add(netip.AddrFrom16(callee.Addresses[index]).Unmap(), index)
		}
	}
	return endpoints
}

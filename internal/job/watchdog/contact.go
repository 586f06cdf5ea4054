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

// contact is what a process tells all the others in the job's first Allgather.
// Its size must never change, or different versions could not tell each other so.
type contact struct {
	Hash hosthash.Hash
	Name [256]byte
	// Token must open every request, so that only the job's own processes are heard.
	Token     [16]byte
	Port      uint16
	Addresses [4][16]byte
}

// Introduce opens this process's port, and learns where every process is.
// All processes call it together. threads is the number of ranks in this process.
func (w *Watchdog) Introduce(processes exchange.Exchange, threads int) (roster.Roster, error) {
	w.exchange, w.index = processes, processes.Index()
	w.roster.Threads = threads
	err := w.swapContacts()
	return w.roster, err
}

func (w *Watchdog) swapContacts() error {
	own := contact{Hash: hosthash.Local()}
	// MPICH's launcher gives every host the SLURMD_NODENAME of its own.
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
	// Without a port the job still runs; it only cannot name a silent rank.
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
	w.roster.Processes = seat(w.contacts)
	w.connected.Store(true)
	if listener != nil {
		go w.serve(listener)
	}
	return nil
}

func seat(contacts []contact) []roster.Process {
	hashes := make([]hosthash.Hash, len(contacts))
	for i := range contacts {
		hashes[i] = contacts[i].Hash
	}
	processes := make([]roster.Process, len(contacts))
	for i, seat := range hosthash.Seats(hashes) {
		processes[i] = roster.Process{Host: unix.ByteSliceToString(contacts[i].Name[:]), Seat: seat}
	}
	return processes
}

// reachableAddresses lists this host's addresses on the interfaces that NCCL's own sockets may use.
func reachableAddresses(limit int) []netip.Addr {
	var found []netip.Addr
	interfaces, _ := net.Interfaces() // with none, the ring shows that the job is unwatched
	for _, device := range interfaces {
		if device.Flags&net.FlagUp == 0 || !interfaceAllowed(device.Name, os.Getenv("NCCL_SOCKET_IFNAME")) {
			continue
		}
		addresses, _ := device.Addrs()
		for _, address := range addresses {
			if prefix, err := netip.ParsePrefix(address.String()); err == nil && prefix.Addr().IsGlobalUnicast() {
				found = append(found, prefix.Addr())
			}
		}
	}
	slices.SortStableFunc(found, func(a, b netip.Addr) int { return a.BitLen() - b.BitLen() }) // IPv4 first
	return found[:min(len(found), limit)]
}

// interfaceAllowed reads NCCL_SOCKET_IFNAME: prefixes, with ^ to exclude them and = for whole names.
func interfaceAllowed(name, setting string) bool {
	if setting == "" {
		setting = "^docker,virbr" // bridges with the same address on every host
	}
	list, excluded := strings.CutPrefix(setting, "^")
	list, exact := strings.CutPrefix(list, "=")
	return excluded != slices.ContainsFunc(strings.Split(list, ","), func(entry string) bool {
		return name == entry || !exact && strings.HasPrefix(name, entry)
	})
}

// endpoint is one of the places where a process listens.
type endpoint struct {
	netip.AddrPort
	// address is the place in the contact's list of addresses, or onThisHost.
	address int
}

const onThisHost = -1

// endpoints lists where a process may be reached from this one, the likeliest first.
// Hosts list their interfaces in the same order, so the one that worked for the last host comes first.
func (w *Watchdog) endpoints(process int) (endpoints []endpoint) {
	c := &w.contacts[process]
	if c.Hash == w.contacts[w.index].Hash || w.config.Launcher.OneHost() {
		loopback := netip.AddrFrom4([4]byte{127, 0, 0, 1})
		endpoints = append(endpoints, endpoint{netip.AddrPortFrom(loopback, c.Port), onThisHost})
	}
	good := int(w.goodAddress.Load())
	for offset := range c.Addresses {
		place := (good + offset) % len(c.Addresses)
		if c.Addresses[place] != [16]byte{} {
			address := netip.AddrFrom16(c.Addresses[place]).Unmap()
			endpoints = append(endpoints, endpoint{netip.AddrPortFrom(address, c.Port), place})
		}
	}
	return endpoints
}

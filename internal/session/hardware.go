package session

import (
	"io/fs"
	"path"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// readAll returns the trimmed text of each file in sysfs that matches a pattern.
func readAll(sysfs fs.FS, pattern string) (texts []string) {
	paths, _ := fs.Glob(sysfs, pattern) // it fails only on a malformed pattern
	for _, path := range paths {
		if text, err := fs.ReadFile(sysfs, path); err == nil {
			texts = append(texts, strings.TrimSpace(string(text)))
		}
	}
	return texts
}

// hasActiveRDMA reports whether the host has an InfiniBand, RoCE or Slingshot port that is up.
// Ports that are down do not count: many hosts have RoCE ports with no cable, which NCCL ignores.
func hasActiveRDMA(sysfs fs.FS) bool {
	if slices.Contains(readAll(sysfs, "class/infiniband/*/ports/*/state"), "4: ACTIVE") {
		return true
	}
	slingshotNICs, _ := fs.Glob(sysfs, "class/cxi/*")
	return slices.ContainsFunc(slingshotNICs, func(nic string) bool {
		// A container may have the NIC but not see its interface, so an unknown state counts as up.
		return !slices.Contains(readAll(sysfs, path.Join(nic, "device/net/*/operstate")), "down")
	})
}

// allowedCPUs lists the logical processors that this process may run on.
func allowedCPUs() (cpus []int) {
	var set unix.CPUSet
	_ = unix.SchedGetaffinity(0, &set) // after a failure the list is empty
	for cpu := 0; len(cpus) < set.Count(); cpu++ {
		if set.IsSet(cpu) {
			cpus = append(cpus, cpu)
		}
	}
	return cpus
}

// boundCores returns how many physical cores the given logical processors belong to.
// It returns 0 if they are all of the host's processors, because the process is then not bound.
func boundCores(sysfs fs.FS, cpus []int) int {
	const folder = "devices/system/cpu/cpu"
	online, _ := fs.Glob(sysfs, folder+"[0-9]*/topology")
	if len(online) == len(cpus) {
		return 0
	}
	cores := map[string]bool{}
	for _, cpu := range cpus {
		// The hardware threads of one core all have the same list of siblings.
		siblings := readAll(sysfs, folder+strconv.Itoa(cpu)+"/topology/thread_siblings_list")
		if siblings == nil {
			return runtime.NumCPU()
		}
		cores[siblings[0]] = true
	}
	return len(cores)
}

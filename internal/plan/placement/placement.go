package placement

import (
	"slices"

	"ncclbench/internal/base/exit"
	"ncclbench/internal/base/units"
)

// Seat is a rank's GPU.
type Seat struct {
	GPU GPU
	// Sharers counts the ranks on the GPU, this one among them.
	Sharers int
}

// Place gives each rank a GPU that its process can see, and no two ranks the
// same one unless share allows it. GPUs are told apart by UUID, since their
// numbers mean something else in each process. Where all processes of a host
// see the same GPUs, local rank n gets GPU n.
func (f Fleet) Place(share bool) ([]Seat, error) {
	choices := make([][]GPU, f.Ranks())
	for rank := range choices {
		survey := f.Surveys[rank/f.Threads]
		choices[rank] = survey.GPUs
		if first := survey.FirstGPU; first != nil {
			index := *first + rank%f.Threads
			if index >= len(survey.GPUs) {
				return nil, exit.Errorf(exit.Machine, "NCCL_TESTS_DEVICE=%d gives GPU %d to %s, which sees %s.\nLower it, or unset it",
					*first, index, f.Where(rank), units.Count(len(survey.GPUs), "GPU"))
			}
			choices[rank] = survey.GPUs[index : index+1]
		}
	}

	m := matching{choices: choices, seats: make([]Seat, len(choices)), holder: map[string]int{}}
	var left []int
	for rank := range choices {
		if !m.seat(rank, map[string]bool{}) {
			left = append(left, rank)
		}
	}
	if left != nil && !share {
		return nil, f.crowded(left, m)
	}
	load := map[string]int{}
	for uuid := range m.holder {
		load[uuid] = 1
	}
	for _, rank := range left {
		m.seats[rank].GPU = slices.MinFunc(choices[rank], func(a, b GPU) int { return load[a.UUID] - load[b.UUID] })
		load[m.seats[rank].GPU.UUID]++
	}
	for rank := range m.seats {
		m.seats[rank].Sharers = load[m.seats[rank].GPU.UUID]
	}
	return m.seats, nil
}

// matching pairs ranks with GPUs.
type matching struct {
	choices [][]GPU
	seats   []Seat
	holder  map[string]int // by UUID
}

// seat gives rank its first free GPU or, failing that, one whose holder can move to another.
func (m matching) seat(rank int, asked map[string]bool) bool {
	index := slices.IndexFunc(m.choices[rank], func(gpu GPU) bool {
		_, held := m.holder[gpu.UUID]
		return !held
	})
	if index < 0 {
		index = slices.IndexFunc(m.choices[rank], func(gpu GPU) bool {
			if asked[gpu.UUID] {
				return false
			}
			asked[gpu.UUID] = true
			return m.seat(m.holder[gpu.UUID], asked)
		})
	}
	if index >= 0 {
		m.seats[rank].GPU = m.choices[rank][index]
		m.holder[m.seats[rank].GPU.UUID] = rank
	}
	return index >= 0
}

// crowded explains why ranks were left without a GPU, taking the first as the example.
func (f Fleet) crowded(left []int, m matching) error {
	const fix = "Start no more ranks on a host than it has GPUs, or add --share-gpu to test with fewer"
	first := left[0]
	ranks, gpus := 0, map[string]bool{}
	for process, survey := range f.Surveys {
		if f.Processes[process].Node == f.Processes[first/f.Threads].Node {
			ranks += f.Threads
			for _, gpu := range survey.GPUs {
				gpus[gpu.UUID] = true
			}
		}
	}
	if ranks > len(gpus) {
		return exit.Errorf(exit.Machine, "more ranks than GPUs: %s has %d ranks and %s, which leaves none for %s.\n%s",
			f.Host(first), ranks, units.Count(len(gpus), "GPU"), f.Where(left...), fix)
	}
	gpu := m.choices[first][0]
	pair := []int{first, m.holder[gpu.UUID]}
	slices.Sort(pair)
	return exit.Errorf(exit.Machine, "two ranks on one GPU: %s can both use only %s (%s).\n%s",
		f.Where(pair...), gpu.UUID, gpu.PCI,
		"Give each rank its own through CUDA_VISIBLE_DEVICES, NCCL_TESTS_DEVICE or the launcher's GPU binding, or add --share-gpu")
}

// HostsWithIdleGPUs lists the hosts that show a GPU which no rank has.
func (f Fleet) HostsWithIdleGPUs(seats []Seat) (hosts []string) {
	taken, listed := map[string]bool{}, map[int]bool{}
	for _, seat := range seats {
		taken[seat.GPU.UUID] = true
	}
	for i, process := range f.Processes {
		if !listed[process.Node] && slices.ContainsFunc(f.Surveys[i].GPUs, func(gpu GPU) bool { return !taken[gpu.UUID] }) {
			hosts, listed[process.Node] = append(hosts, process.Host), true
		}
	}
	return hosts
}

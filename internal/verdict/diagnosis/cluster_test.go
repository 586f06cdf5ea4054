package diagnosis_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"ncclbench/internal/result"
	"ncclbench/internal/verdict/diagnosis"
)

// linkSpeed is the speed of a healthy pair, in GB/s.
const linkSpeed = 50

// cluster is a simulated fleet. A set is as fast as its slowest end, or as the path between them.
type cluster struct {
	*diagnosis.Fleet
	random *rand.Rand
	// speed has each end's fraction of linkSpeed.
	speed []float64
	// leaf has the switch or the NVLink rack of each host.
	leaf []int
	// crossing is the fraction of linkSpeed that a lone pair reaches between leaves.
	crossing float64
	// uplink is how many pairs a leaf's uplinks can carry at linkSpeed.
	uplink float64
	// sharedNIC is set if all rails of a host share one NIC, which has linkSpeed.
	sharedNIC bool
	// spoil may change any observation.
	spoil  func(*diagnosis.Observation)
	rounds int
}

// newCluster returns a healthy fleet on one switch.
func newCluster(nodes, rails int, seed uint64) *cluster {
	return newUnevenCluster(slices.Repeat([]int{rails}, nodes), seed)
}

func newUnevenCluster(railsOfNode []int, seed uint64) *cluster {
	run := new(result.Run)
	for node, rails := range railsOfNode {
		for rail := range rails {
			run.Ranks = append(run.Ranks, result.Rank{
				Rank:      len(run.Ranks),
				Node:      node,
				LocalRank: rail,
				Host:      fmt.Sprint("n", node),
				GPU:       &result.GPU{PCI: fmt.Sprint(rail)},
			})
		}
	}
	fleet := diagnosis.FleetOf(run)
	return &cluster{
		Fleet:    fleet,
		random:   rand.New(rand.NewPCG(seed, uint64(len(railsOfNode)))),
		speed:    slices.Repeat([]float64{1}, len(run.Ranks)),
		leaf:     make([]int, len(fleet.Units)),
		crossing: 1,
		uplink:   math.Inf(1),
		spoil:    func(*diagnosis.Observation) {},
	}
}

func (c *cluster) diagnose(t testing.TB, options diagnosis.Options) *diagnosis.Report {
	options.Threshold = diagnosis.DefaultThreshold
	measure := func(round diagnosis.Round) []diagnosis.Observation { return c.measure(t, round) }
	return diagnosis.Judge(c.Fleet, options, diagnosis.Scan(c.Fleet, options, measure))
}

// leavesOf returns the leaves that a set touches.
func (c *cluster) leavesOf(set []int) (leaves []int) {
	for _, end := range set {
		leaves = append(leaves, c.leaf[c.Ends[end].Unit])
	}
	slices.Sort(leaves)
	return slices.Compact(leaves)
}

// measure simulates one round, with 3% noise.
func (c *cluster) measure(t testing.TB, round diagnosis.Round) []diagnosis.Observation {
	c.rounds++
	setsOnUplink := map[int]float64{}
	busyRails := map[int]float64{}
	for _, set := range round.Sets {
		for _, end := range set {
			busyRails[c.Ends[end].Unit]++
		}
		if leaves := c.leavesOf(set); len(leaves) > 1 {
			for _, leaf := range leaves {
				setsOnUplink[leaf]++
			}
		}
	}
	var observations []diagnosis.Observation
	busy := make([]bool, len(c.Ends))
	for _, set := range round.Sets {
		fraction := 1.0
		for _, end := range set {
			if busy[end] {
				t.Fatalf("end %d is in two sets of one round", end)
			}
			busy[end] = true
			speed := c.speed[end]
			if c.sharedNIC {
				speed /= busyRails[c.Ends[end].Unit]
			}
			if round.Stage != diagnosis.Alone {
				fraction = min(fraction, speed)
			}
		}
		if leaves := c.leavesOf(set); len(leaves) > 1 {
			for _, leaf := range leaves {
				fraction = min(fraction, c.crossing, c.uplink/setsOnUplink[leaf])
			}
		}
		noise := 1 + 0.03*c.random.NormFloat64()
		busBW := linkSpeed * fraction * noise
		o := diagnosis.Observation{Stage: round.Stage, Ends: set, BusBW: busBW}
		c.spoil(&o)
		observations = append(observations, o)
	}
	return observations
}

// hostsByLeaf returns the names of the hosts of each leaf, in the order of their first hosts.
func (c *cluster) hostsByLeaf() (islands [][]string) {
	place := map[int]int{}
	for unit, leaf := range c.leaf {
		if _, seen := place[leaf]; !seen {
			place[leaf] = len(islands)
			islands = append(islands, nil)
		}
		islands[place[leaf]] = append(islands[place[leaf]], c.Units[unit].Name)
	}
	return islands
}

func suspectHosts(r *diagnosis.Report) (hosts []string) {
	for _, suspect := range r.Suspects {
		hosts = append(hosts, suspect.Host)
	}
	return hosts
}

func healthyHosts(r *diagnosis.Report) (hosts []string) {
	for _, healthy := range r.Healthy {
		hosts = append(hosts, healthy.Host)
	}
	return hosts
}

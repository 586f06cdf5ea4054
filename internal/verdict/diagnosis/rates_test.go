package diagnosis_test

import (
	"fmt"
	"os"
	"reflect"
	"slices"
	"strconv"
	"testing"

	"ncclbench/internal/base/exit"
	"ncclbench/internal/verdict/diagnosis"
)

// fabric is a kind of network that a simulated fleet can be given.
type fabric struct {
	name  string
	build func(*cluster)
	// hasIslands is set if a lone pair is slower between leaves.
	hasIslands bool
	// passes is set if a healthy fleet on it must pass.
	passes bool
}

// fatTree has leaves whose uplinks carry only 1 in ratio of their hosts.
func fatTree(ratio float64) func(*cluster) {
	return func(c *cluster) {
		hostsOnLeaf := min(len(c.leaf)/2, 32)
		for host := range c.leaf {
			c.leaf[host] = host / hostsOnLeaf
		}
		c.uplink = float64(hostsOnLeaf) / ratio
	}
}

// scatteredSwitches has up to 8 switches with slow uplinks, and its hosts are in any order.
func scatteredSwitches(c *cluster) {
	switches := 2 + c.random.IntN(min(len(c.leaf)/4, 8)-1)
	for place, host := range c.random.Perm(len(c.leaf)) {
		c.leaf[host] = place % switches
	}
	c.crossing = 0.4
	c.uplink = 0.4 * max(1, float64(len(c.leaf)/switches)/4)
}

// nvlinkRacks has racks of 4 to 18 hosts, which follow the order of the hosts.
func nvlinkRacks(c *cluster) {
	const smallest, largest = 4, 18
	rack := 0
	for first := 0; first < len(c.leaf); rack++ {
		size := smallest + c.random.IntN(min(largest, len(c.leaf)/2)-smallest+1)
		if len(c.leaf)-first-size < smallest {
			size = len(c.leaf) - first
		}
		for host := first; host < first+size; host++ {
			c.leaf[host] = rack
			c.Ends[host].Domain = fmt.Sprint("rack", rack)
		}
		first += size
	}
	c.crossing = 0.125
}

var fabrics = []fabric{
	{name: "flat", build: noFault, passes: true},
	{name: "2:1 fat tree", build: fatTree(2)},
	{name: "4:1 fat tree", build: fatTree(4)},
	{name: "scattered switches", build: scatteredSwitches, hasIslands: true},
	{name: "NVLink racks", build: nvlinkRacks, hasIslands: true, passes: true},
}

// slowDown makes up to a share of each leaf's hosts 20% slow, and returns their names. Each leaf
// keeps two healthy hosts, since nothing else can show how fast its hosts should be.
func (c *cluster) slowDown(share float64) (slow []string) {
	healthyOnLeaf := map[int]int{}
	for _, leaf := range c.leaf {
		healthyOnLeaf[leaf]++
	}
	wanted := max(1, int(share*float64(len(c.leaf))))
	for _, host := range c.random.Perm(len(c.leaf)) {
		if len(slow) < wanted && healthyOnLeaf[c.leaf[host]] > 2 {
			healthyOnLeaf[c.leaf[host]]--
			c.speed[host] = 0.8
			slow = append(slow, c.Units[host].Host)
		}
	}
	return slow
}

// outcomes counts the results of simulated scans.
type outcomes struct {
	fleets, withSuspects, notPassed, rightIslands int
	slow, found, blamed, passedThoughSlow         int
	mostHealthyRounds, mostRounds                 int
}

func (sum *outcomes) scanHealthy(t *testing.T, c *cluster) {
	r := c.diagnose(t, diagnosis.Options{})
	sum.fleets++
	sum.mostHealthyRounds = max(sum.mostHealthyRounds, c.rounds)
	if len(r.Suspects) > 0 {
		sum.withSuspects++
	}
	if r.ExitCode != exit.OK {
		sum.notPassed++
	}
	if reflect.DeepEqual(r.Islands, c.hostsByLeaf()) {
		sum.rightIslands++
	}
}

func (sum *outcomes) scanWithSlowHosts(t *testing.T, c *cluster, share float64) {
	slow := c.slowDown(share)
	r := c.diagnose(t, diagnosis.Options{})
	sum.slow += len(slow)
	sum.mostRounds = max(sum.mostRounds, c.rounds)
	if r.ExitCode == exit.OK {
		sum.passedThoughSlow++
	}
	for _, host := range suspectHosts(r) {
		if slices.Contains(slow, host) {
			sum.found++
		} else {
			sum.blamed++
		}
	}
}

// NCCLBENCH_TEST_REPEATS multiplies the number of fleets. docs/health.md quotes a run with 10.
func TestRatesInSimulatedFleets(t *testing.T) {
	repeats, _ := strconv.Atoi(os.Getenv("NCCLBENCH_TEST_REPEATS"))
	sizes := []struct{ hosts, fleets int }{{8, 60}, {17, 30}, {64, 9}, {257, 3}, {2048, 1}}
	shares := []float64{0, 1.0 / 3, 2.0 / 3}
	for _, fabric := range fabrics {
		t.Run(fabric.name, func(t *testing.T) {
			t.Parallel()
			var sum outcomes
			for _, size := range sizes {
				for seed := range size.fleets * max(1, repeats) {
					build := func() *cluster {
						c := newCluster(size.hosts, 1, uint64(seed))
						fabric.build(c)
						return c
					}
					sum.scanHealthy(t, build())
					sum.scanWithSlowHosts(t, build(), shares[seed%len(shares)])
				}
				t.Logf("up to %d hosts: %+v", size.hosts, sum)
			}
			fabric.judge(t, sum)
		})
	}
}

func (f fabric) judge(t *testing.T, sum outcomes) {
	if 100*sum.withSuspects > sum.fleets {
		t.Error("more than 1% of the healthy fleets have a suspect")
	}
	if f.passes && 100*sum.notPassed > sum.fleets {
		t.Error("more than 1% of the healthy fleets do not pass")
	}
	if f.hasIslands && 100*sum.rightIslands < 95*sum.fleets {
		t.Error("the islands are right in less than 95% of the fleets")
	}
	if 100*sum.found < 99*sum.slow {
		t.Error("less than 99% of the slow hosts are found")
	}
	if 100*sum.blamed > sum.slow {
		t.Error("more than one healthy host is blamed for every 100 slow ones")
	}
	if sum.passedThoughSlow > 0 {
		t.Error("a fleet with slow hosts passes")
	}
}

// With most hosts slow, a scan has the most to do, and the fewest healthy partners to do it with.
func TestRoundsGrowSlowlyWithTheFleet(t *testing.T) {
	for _, fabric := range fabrics {
		t.Run(fabric.name, func(t *testing.T) {
			t.Parallel()
			roundsFor := func(hosts int) int {
				c := newCluster(hosts, 1, 2)
				fabric.build(c)
				c.slowDown(2.0 / 3)
				c.diagnose(t, diagnosis.Options{})
				return c.rounds
			}
			if small, large := roundsFor(128), roundsFor(512); large > 2*small {
				t.Errorf("128 hosts take %d rounds, and 512 take %d", small, large)
			}
		})
	}
}

package diagnosis_test

import (
	"slices"
	"testing"

	"ncclbench/internal/base/exit"
	"ncclbench/internal/verdict/diagnosis"
)

// A rail that ran by itself would have the whole NIC, and make every other result look slow.
func TestRailsThatShareANIC(t *testing.T) {
	for _, hosts := range []int{5, 8, 33} {
		for seed := range uint64(10) {
			c := newCluster(hosts, 4, seed)
			c.sharedNIC = true
			wantVerdict(t, c.diagnose(t, diagnosis.Options{}), exit.OK)

			slow(8, 9, 10, 11)(c)
			r := c.diagnose(t, diagnosis.Options{})
			wantVerdict(t, r, exit.BadVerdict, "1 suspect: n2.")
			if len(r.Findings)+len(r.Doubts) > 0 {
				t.Errorf("more than the slow host is reported:\n%s", printed(t, r))
			}
		}
	}
}

func TestBadNICsOnManyRailsBehindTwoSwitches(t *testing.T) {
	const hosts, rails = 128, 8
	for _, crossing := range []float64{1, 0.4} {
		c := newCluster(hosts, rails, 1)
		c.crossing = crossing
		for host := range c.leaf {
			c.leaf[host] = host % 2
		}
		var want []string
		for rail := range rails {
			host := 3 + 15*rail
			c.speed[host*rails+rail] = 0.7
			want = append(want, c.Units[host].Host)
		}
		r := c.diagnose(t, diagnosis.Options{})
		namesNoRail := func(s diagnosis.Suspect) bool { return s.Rail == nil }
		if !slices.Equal(suspectHosts(r), want) || slices.ContainsFunc(r.Suspects, namesNoRail) {
			t.Errorf("want one rail each of %v:\n%s", want, printed(t, r))
		}
		t.Logf("%d rounds with a crossing at %g of the speed", c.rounds, crossing)
	}
}

func TestASlowRailBetweenTwoHosts(t *testing.T) {
	c := newCluster(2, 4, 1)
	slow(2)(c)
	r := c.diagnose(t, diagnosis.Options{MinBusBW: 1})
	wantVerdict(t, r, exit.BadVerdict, "rail 2 is slow between all hosts")
}

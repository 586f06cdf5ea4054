package diagnosis_test

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"ncclbench/internal/base/exit"
	"ncclbench/internal/format/html"
	"ncclbench/internal/format/text"
	"ncclbench/internal/result"
	"ncclbench/internal/verdict/diagnosis"
)

// cluster is a simulated fleet, in which a set is as fast as its slowest end.
type cluster struct {
	*diagnosis.Fleet
	random *rand.Rand
	// speed has each end's share of 50 GB/s, and spoil may change any observation.
	speed  []float64
	spoil  func(*diagnosis.Observation)
	rounds int
}

func newCluster(nodes, rails int, seed uint64) *cluster {
	run := new(result.Run)
	for rank := range nodes * rails {
		run.Ranks = append(run.Ranks, result.Rank{
			Rank: rank, Node: rank / rails, LocalRank: rank % rails, Host: fmt.Sprint("n", rank/rails), GPU: &result.GPU{PCI: fmt.Sprint(rank % rails)},
		})
	}
	return &cluster{Fleet: diagnosis.FleetOf(run), random: rand.New(rand.NewPCG(seed, uint64(nodes))), speed: slices.Repeat([]float64{1}, nodes*rails), spoil: func(*diagnosis.Observation) {}}
}

func (c *cluster) diagnose(t testing.TB, options diagnosis.Options) *diagnosis.Report {
	options.Threshold = diagnosis.DefaultThreshold
	return diagnosis.Judge(c.Fleet, options, diagnosis.Scan(c.Fleet, options, func(round diagnosis.Round) (observations []diagnosis.Observation) {
		c.rounds++
		busy := map[int]bool{}
		for _, set := range round.Sets {
			o := diagnosis.Observation{Stage: round.Stage, Ends: set, BusBW: 50}
			for _, end := range set {
				if busy[end] {
					t.Fatalf("end %d is in two sets of one round", end)
				}
				if busy[end] = true; round.Stage != diagnosis.Alone {
					o.BusBW = min(o.BusBW, 50*c.speed[end])
				}
			}
			o.BusBW *= 1 + 0.03*c.random.NormFloat64()
			c.spoil(&o)
			observations = append(observations, o)
		}
		return observations
	}))
}

func TestRatesInSimulatedFleets(t *testing.T) {
	for nodes, fleets := range map[int]int{4: 1000, 5: 1000, 7: 1000, 8: 1000, 17: 400, 64: 200, 257: 60, 2048: 12} {
		var bad, found, blamed, alarms, mostRounds int
		for seed := range uint64(fleets) {
			if newCluster(nodes, 1, seed).diagnose(t, diagnosis.Options{}).ExitCode != exit.OK {
				alarms++
			}
			c := newCluster(nodes, 1, seed)
			for _, node := range c.random.Perm(nodes)[:max(1, nodes/3-int(seed%2)*c.random.IntN(nodes/3))] {
				c.speed[node], bad = 0.8, bad+1
			}
			for _, s := range c.diagnose(t, diagnosis.Options{}).Suspects {
				node := slices.IndexFunc(c.Units, func(unit diagnosis.Unit) bool { return unit.Host == s.Host })
				if c.speed[node] < 1 {
					found++
				} else {
					blamed++
				}
			}
			mostRounds = max(mostRounds, c.rounds)
		}
		t.Logf("%d nodes: %d of %d bad ones found, %d good ones blamed; %d of %d healthy fleets did not pass; at most %d rounds",
			nodes, found, bad, blamed, alarms, fleets, mostRounds)
		if 100*found < 99*bad || 100*blamed > fleets || 100*alarms > fleets {
			t.Errorf("%d nodes: the rates are too poor", nodes)
		}
	}
}

func TestFaults(t *testing.T) {
	with := func(change func(*diagnosis.Observation), ends ...int) func(*cluster) {
		return func(c *cluster) {
			c.spoil = func(o *diagnosis.Observation) {
				if o.Stage != diagnosis.Alone && !slices.ContainsFunc(ends, func(end int) bool { return !slices.Contains(o.Ends, end) }) {
					change(o)
				}
			}
		}
	}
	slowAt := func(stage diagnosis.Stage, ends ...int) func(*cluster) {
		return func(c *cluster) {
			c.spoil = func(o *diagnosis.Observation) {
				if o.Stage == stage && slices.Contains(o.Ends, ends[0]) {
					o.BusBW /= 3
				}
			}
		}
	}
	slow := func(ends ...int) func(*cluster) {
		return func(c *cluster) {
			for _, end := range ends {
				c.speed[end] = 0.5
			}
		}
	}
	for _, c := range []struct {
		nodes, rails int
		options      diagnosis.Options
		plant        func(*cluster)
		code         exit.Code
		want         string
	}{
		{3, 1, diagnosis.Options{}, slow(2), 1, "FAIL: 1 suspect: n2."},
		{6, 2, diagnosis.Options{}, slow(5), 1, "FAIL: 1 suspect: n2 rail 1 (GPU 1)."},
		{6, 2, diagnosis.Options{}, slow(4, 5), 1, "FAIL: 1 suspect: n2."},
		{4, 2, diagnosis.Options{}, slow(1, 3, 5, 7), 1, "rail 1 is slow between all hosts"},
		{1, 8, diagnosis.Options{}, slow(3), 1, "FAIL: 1 suspect: n0 GPU 3."},
		{8, 2, diagnosis.Options{}, slowAt(diagnosis.Alone, 6), 1, "n3 is slow on its own"},
		{8, 1, diagnosis.Options{}, slowAt(diagnosis.Together, 0), 1, "the fabric is slow though no pair is"},
		{9, 1, diagnosis.Options{}, with(func(o *diagnosis.Observation) { o.Wrong = "here" }, 4), 1, "Suspect: n4: wrong data"},
		{9, 1, diagnosis.Options{}, with(func(o *diagnosis.Observation) { o.Failure = "hung" }, 8), 1, "Suspect: n8: fails"},
		{12, 1, diagnosis.Options{AllPairs: true}, with(func(o *diagnosis.Observation) { o.BusBW /= 2 }, 2, 9), 1, "a bad link: n2 with n9"},
		{5, 1, diagnosis.Options{MinBusBW: 80}, slow(), 1, "below --min-busbw 80"},
		{5, 1, diagnosis.Options{MinBusBW: 40}, slow(), 0, "PASS: the fleet is uniform, and reaches 40 GB/s"},
		{2, 1, diagnosis.Options{}, slow(1), 5, "nothing to be compared with"},
		{2, 1, diagnosis.Options{MinBusBW: 40}, slow(1), 5, "cannot tell which of n0, n1"},
		{1, 1, diagnosis.Options{}, slow(), 5, "for want of a healthy partner"},
	} {
		fleet := newCluster(c.nodes, c.rails, 1)
		c.plant(fleet)
		r := fleet.diagnose(t, c.options)
		var out strings.Builder
		if err := errors.Join(text.WriteDiagnosis(&out, r), html.Diagnosis(r).Write(io.Discard), text.WriteJSON(io.Discard, r)); err != nil || r.ExitCode != c.code ||
			!strings.Contains(out.String(), c.want) || len(r.Suspects) > 1 {
			t.Errorf("want exit code %d and %q; got %d, %v and\n%s", c.code, c.want, r.ExitCode, err, &out)
		}
	}
}

func BenchmarkScan(b *testing.B) {
	for _, nodes := range []int{205, 2048} {
		b.Run(fmt.Sprint(nodes), func(b *testing.B) {
			for b.Loop() {
				c := newCluster(nodes, 8, 1)
				c.speed[9] = 0.5
				c.diagnose(b, diagnosis.Options{})
			}
		})
	}
}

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
	// speed has each end's fraction of 50 GB/s.
	speed []float64
	// spoil may change any observation.
	spoil  func(*diagnosis.Observation)
	rounds int
}

func newCluster(nodes, rails int, seed uint64) *cluster {
	run := new(result.Run)
	for rank := range nodes * rails {
		run.Ranks = append(run.Ranks, result.Rank{
			Rank:      rank,
			Node:      rank / rails,
			LocalRank: rank % rails,
			Host:      fmt.Sprint("n", rank/rails),
			GPU:       &result.GPU{PCI: fmt.Sprint(rank % rails)},
		})
	}
	return &cluster{
		Fleet:  diagnosis.FleetOf(run),
		random: rand.New(rand.NewPCG(seed, uint64(nodes))),
		speed:  slices.Repeat([]float64{1}, nodes*rails),
		spoil:  func(*diagnosis.Observation) {},
	}
}

func (c *cluster) diagnose(t testing.TB, options diagnosis.Options) *diagnosis.Report {
	options.Threshold = diagnosis.DefaultThreshold
	measure := func(round diagnosis.Round) []diagnosis.Observation { return c.measure(t, round) }
	return diagnosis.Judge(c.Fleet, options, diagnosis.Scan(c.Fleet, options, measure))
}

// measure simulates one round, with 3% noise.
func (c *cluster) measure(t testing.TB, round diagnosis.Round) []diagnosis.Observation {
	c.rounds++
	var observations []diagnosis.Observation
	busy := map[int]bool{}
	for _, set := range round.Sets {
		o := diagnosis.Observation{Stage: round.Stage, Ends: set, BusBW: 50}
		for _, end := range set {
			if busy[end] {
				t.Fatalf("end %d is in two sets of one round", end)
			}
			busy[end] = true
			if round.Stage != diagnosis.Alone {
				o.BusBW = min(o.BusBW, 50*c.speed[end])
			}
		}
		o.BusBW *= 1 + 0.03*c.random.NormFloat64()
		c.spoil(&o)
		observations = append(observations, o)
	}
	return observations
}

func TestRatesInSimulatedFleets(t *testing.T) {
	fleetsByNodeCount := map[int]int{
		4: 1000, 5: 1000, 7: 1000, 8: 1000, 17: 400, 64: 200, 257: 60, 2048: 12,
	}
	for nodes, fleets := range fleetsByNodeCount {
		var bad, found, blamed, alarms, mostRounds int
		for seed := range uint64(fleets) {
			if newCluster(nodes, 1, seed).diagnose(t, diagnosis.Options{}).ExitCode != exit.OK {
				alarms++
			}
			c := newCluster(nodes, 1, seed)
			// A third of the nodes are bad. With an odd seed, it may be fewer.
			shuffled := c.random.Perm(nodes)
			fewer := int(seed%2) * c.random.IntN(nodes/3)
			for _, node := range shuffled[:max(1, nodes/3-fewer)] {
				c.speed[node] = 0.8
				bad++
			}
			for _, s := range c.diagnose(t, diagnosis.Options{}).Suspects {
				node := slices.IndexFunc(c.Units, func(unit diagnosis.Unit) bool {
					return unit.Host == s.Host
				})
				if c.speed[node] < 1 {
					found++
				} else {
					blamed++
				}
			}
			mostRounds = max(mostRounds, c.rounds)
		}
		t.Logf("%d nodes: %d of %d bad ones found, %d good ones blamed; "+
			"%d of %d healthy fleets did not pass; at most %d rounds",
			nodes, found, bad, blamed, alarms, fleets, mostRounds)
		if 100*found < 99*bad || 100*blamed > fleets || 100*alarms > fleets {
			t.Errorf("%d nodes: an error rate is over 1%%", nodes)
		}
	}
}

// onSetsWith plants a fault in every set that has all of the ends, except in the Alone stage.
func onSetsWith(change func(*diagnosis.Observation), ends ...int) func(*cluster) {
	return func(c *cluster) {
		c.spoil = func(o *diagnosis.Observation) {
			isMissing := func(end int) bool { return !slices.Contains(o.Ends, end) }
			if o.Stage != diagnosis.Alone && !slices.ContainsFunc(ends, isMissing) {
				change(o)
			}
		}
	}
}

// slowAt makes an end slow in one stage only.
func slowAt(stage diagnosis.Stage, end int) func(*cluster) {
	return func(c *cluster) {
		c.spoil = func(o *diagnosis.Observation) {
			if o.Stage == stage && slices.Contains(o.Ends, end) {
				o.BusBW /= 3
			}
		}
	}
}

// slow halves the speed of the ends.
func slow(ends ...int) func(*cluster) {
	return func(c *cluster) {
		for _, end := range ends {
			c.speed[end] = 0.5
		}
	}
}

func noFault(*cluster) {}

func TestFaults(t *testing.T) {
	for _, c := range []struct {
		nodes, rails int
		options      diagnosis.Options
		plant        func(*cluster)
		code         exit.Code
		want         string
	}{
		{
			nodes: 3,
			rails: 1,
			plant: slow(2),
			code:  exit.BadVerdict,
			want:  "FAIL: 1 suspect: n2.",
		},
		{
			nodes: 6,
			rails: 2,
			plant: slow(5),
			code:  exit.BadVerdict,
			want:  "FAIL: 1 suspect: n2 rail 1 (GPU 1).",
		},
		{
			nodes: 6,
			rails: 2,
			plant: slow(4, 5),
			code:  exit.BadVerdict,
			want:  "FAIL: 1 suspect: n2.",
		},
		{
			nodes: 4,
			rails: 2,
			plant: slow(1, 3, 5, 7),
			code:  exit.BadVerdict,
			want:  "rail 1 is slow between all hosts",
		},
		{
			nodes: 1,
			rails: 8,
			plant: slow(3),
			code:  exit.BadVerdict,
			want:  "FAIL: 1 suspect: n0 GPU 3.",
		},
		{
			nodes: 8,
			rails: 2,
			plant: slowAt(diagnosis.Alone, 6),
			code:  exit.BadVerdict,
			want:  "n3 is slow on its own",
		},
		{
			nodes: 8,
			rails: 1,
			plant: slowAt(diagnosis.Together, 0),
			code:  exit.BadVerdict,
			want:  "the fabric is slow under load",
		},
		{
			nodes: 9,
			rails: 1,
			plant: onSetsWith(func(o *diagnosis.Observation) { o.Wrong = "here" }, 4),
			code:  exit.BadVerdict,
			want:  "Suspect: n4: wrong data",
		},
		{
			nodes: 9,
			rails: 1,
			plant: onSetsWith(func(o *diagnosis.Observation) { o.Failure = "hung" }, 8),
			code:  exit.BadVerdict,
			want:  "Suspect: n8: fails",
		},
		{
			nodes:   12,
			rails:   1,
			options: diagnosis.Options{AllPairs: true},
			plant:   onSetsWith(func(o *diagnosis.Observation) { o.BusBW /= 2 }, 2, 9),
			code:    exit.BadVerdict,
			want:    "a bad link: n2 with n9",
		},
		{
			nodes:   5,
			rails:   1,
			options: diagnosis.Options{MinBusBW: 80},
			plant:   noFault,
			code:    exit.BadVerdict,
			want:    "below --min-busbw 80",
		},
		{
			nodes:   5,
			rails:   1,
			options: diagnosis.Options{MinBusBW: 40},
			plant:   noFault,
			code:    exit.OK,
			want:    "PASS: the fleet is uniform, and reaches 40 GB/s",
		},
		{
			nodes: 2,
			rails: 1,
			plant: slow(1),
			code:  exit.Inconclusive,
			want:  "nothing to be compared with",
		},
		{
			nodes:   2,
			rails:   1,
			options: diagnosis.Options{MinBusBW: 40},
			plant:   slow(1),
			code:    exit.Inconclusive,
			want:    "cannot tell which of n0, n1",
		},
		{
			nodes: 1,
			rails: 1,
			plant: noFault,
			code:  exit.Inconclusive,
			want:  "no healthy partner was available",
		},
	} {
		fleet := newCluster(c.nodes, c.rails, 1)
		c.plant(fleet)
		r := fleet.diagnose(t, c.options)
		var out strings.Builder
		err := errors.Join(
			text.WriteDiagnosis(&out, r),
			html.Diagnosis(r).Write(io.Discard),
			text.WriteJSON(io.Discard, r),
		)
		if err != nil {
			t.Error(err)
		}
		if r.ExitCode != c.code || !strings.Contains(out.String(), c.want) {
			t.Errorf("want exit code %d and %q; got %d and\n%s", c.code, c.want, r.ExitCode, &out)
		}
		if len(r.Suspects) > 1 {
			t.Errorf("want at most one suspect; got\n%s", &out)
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

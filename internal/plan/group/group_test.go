package group

import (
	"fmt"
	"testing"

	"ncclbench/internal/hosthash"
)

func TestEveryPairMeetsOnce(t *testing.T) {
	var members []int
	for n := 1; n <= 18; n++ {
		members = append(members, 10*n)
		met := map[[2]int]bool{}
		for round := range Rounds(n) {
			busy := map[int]bool{}
			for _, pair := range Pairs(members, round) {
				a, b := pair[0], pair[1]
				pairedTwice := busy[a] || busy[b]
				if pairedTwice || met[[2]int(pair)] || a >= b {
					t.Fatalf("%d members, round %d: %v", n, round, pair)
				}
				busy[a] = true
				busy[b] = true
				met[[2]int(pair)] = true
			}
		}
		if len(met) != n*(n-1)/2 {
			t.Errorf("%d members made %d pairs", n, len(met))
		}
	}
}

func TestSplits(t *testing.T) {
	seats := hosthash.Seats([]hosthash.Hash{1, 1, 1, 1, 2, 2})
	for text, want := range map[string]string{
		"node":    "[{0 [0 1 2 3]} {1 [4 5]}]",
		"Rail":    "[{0 [0 4]} {1 [1 5]} {2 [2]} {3 [3]}]",
		"MOD 2":   "[{0 [0 2 4]} {1 [1 3 5]}]",
		"&0x4":    "[{0 [0 1 2 3]} {4 [4 5]}]",
		"OR 0b11": "[{3 [0 1 2 3]} {7 [4 5]}]",
		"/3":      "[{0 [0 1 2]} {1 [3 4 5]}]",
	} {
		split, err := ParseSplit(text)
		if got := fmt.Sprint(split.Apply(seats, 1).List); got != want || err != nil {
			t.Errorf("%s: %s, %v", text, got, err)
		}
	}
	byProcess := Split{Operator: "mod", Operand: 2, ByProcess: true}
	if got := fmt.Sprint(byProcess.Apply(seats, 2).List); got != "[{0 [0 1 4 5]} {1 [2 3]}]" {
		t.Errorf("by process: %s", got)
	}
	for _, text := range []string{"mod 0", "div", "xor 1", "mod -1", "nodes"} {
		if _, err := ParseSplit(text); err == nil {
			t.Errorf("%q was accepted", text)
		}
	}
}

// Package group divides the ranks into groups that run the same operation side by side.
package group

import (
	"maps"
	"slices"
)

// Idle is the color of a rank that is in no group.
const Idle = -1

// Group is the ranks that share a color, in ascending order.
type Group struct {
	Color int
	Ranks []int
}

// Groups is a division of all ranks.
type Groups struct {
	// List is in the order of the colors.
	List   []Group
	colors []int
}

// ByColor groups the ranks, given the color of each.
func ByColor(colors []int) *Groups {
	members := map[int][]int{}
	for rank, color := range colors {
		if color != Idle {
			members[color] = append(members[color], rank)
		}
	}
	g := &Groups{colors: colors}
	for _, color := range slices.Sorted(maps.Keys(members)) {
		g.List = append(g.List, Group{color, members[color]})
	}
	return g
}

// Whole puts all ranks in one group.
func Whole(ranks int) *Groups { return ByColor(make([]int, ranks)) }

// Of colors each list of ranks by its position, and leaves the other ranks idle.
func Of(ranks int, lists [][]int) *Groups {
	colors := slices.Repeat([]int{Idle}, ranks)
	for color, list := range lists {
		for _, rank := range list {
			colors[rank] = color
		}
	}
	return ByColor(colors)
}

// IsWhole reports whether one group holds every rank.
func (g *Groups) IsWhole() bool { return len(g.List) == 1 && len(g.List[0].Ranks) == len(g.colors) }

// Find returns a rank's group and its place there, or nil for an idle rank.
func (g *Groups) Find(rank int) (group *Group, place int) {
	index, found := slices.BinarySearchFunc(g.List, g.colors[rank], func(group Group, color int) int { return group.Color - color })
	if !found {
		return nil, 0
	}
	place, _ = slices.BinarySearch(g.List[index].Ranks, rank)
	return &g.List[index], place
}

// Sizes returns the distinct sizes of the groups, in ascending order.
func (g *Groups) Sizes() []int {
	sizes := make([]int, len(g.List))
	for i, group := range g.List {
		sizes[i] = len(group.Ranks)
	}
	slices.Sort(sizes)
	return slices.Compact(sizes)
}

// Rounds returns how many rounds of disjoint pairs it takes for each of n players to meet every other once.
func Rounds(n int) int {
	if n < 2 {
		return 0
	}
	return n - 1 + n%2
}

// Pairs returns one of those rounds, each pair in ascending order. If n is odd, another player sits out each round.
func Pairs(players []int, round int) (pairs [][]int) {
	turning := Rounds(len(players))
	for i := range (turning + 1) / 2 {
		// The players turn around a table, but for the last, who meets whoever is at its head.
		a, b := (round+i)%turning, (round+turning-i)%turning
		if i == 0 {
			b = turning
		}
		if b < len(players) {
			pairs = append(pairs, []int{min(players[a], players[b]), max(players[a], players[b])})
		}
	}
	return pairs
}

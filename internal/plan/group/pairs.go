package group

// Rounds returns how many rounds it takes to pair each of n members with every other member once.
// In one round, a member is in at most one pair.
func Rounds(n int) int {
	if n < 2 {
		return 0
	}
	return n - 1 + n%2
}

// Pairs returns the pairs of one round, counted from 0. Each pair is in ascending order.
// With an odd number of members, a different member is left out in each round.
func Pairs(members []int, round int) (pairs [][]int) {
	// This is the circle method for round-robin tournaments. The members stand in a circle that
	// turns one step in each round, and each is paired with the member opposite. The member at the
	// top has no one opposite, and is paired with the last member, who stays outside the circle.
	// With an odd number of members, no one is outside the circle.
	circle := Rounds(len(members))
	for i := range (circle + 1) / 2 {
		a := (round + i) % circle
		b := (round + circle - i) % circle
		if i == 0 {
			b = circle
		}
		if b < len(members) {
			pairs = append(pairs, []int{min(members[a], members[b]), max(members[a], members[b])})
		}
	}
	return pairs
}

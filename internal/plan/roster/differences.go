package roster

import (
	"fmt"
	"strings"

	"ncclbench/internal/base/units"
)

// Holders are the ranks or processes that have the same value.
type Holders struct {
	Value   string
	Members []int
}

// ByValue groups the indexes of a list by their values.
// The groups are in the order in which their values first appear.
func ByValue(values []string) (groups []Holders) {
	index := map[string]int{}
	for member, value := range values {
		if _, known := index[value]; !known {
			index[value] = len(groups)
			groups = append(groups, Holders{Value: value})
		}
		holders := &groups[index[value]]
		holders.Members = append(holders.Members, member)
	}
	return groups
}

// ShownValues is the most values that a message lists.
// It keeps the message short when every rank has a different value.
const ShownValues = 4

// Differences takes one value for each process, and says which ranks have which value.
// It returns "" if all the values are the same.
func (r Roster) Differences(values []string) string {
	groups := ByValue(values)
	if len(groups) < 2 {
		return ""
	}
	var parts []string
	for _, holders := range groups[:min(len(groups), ShownValues)] {
		where := r.WhereProcesses(holders.Members...)
		parts = append(parts, fmt.Sprintf("%s (%s)", holders.Value, where))
	}
	return strings.Join(units.AndMore(parts, len(groups)), "; ")
}

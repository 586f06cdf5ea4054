package roster

import (
	"fmt"
	"strings"

	"ncclbench/internal/base/units"
)

// Holders are the ranks or processes that have one value.
type Holders struct {
	Value   string
	Members []int
}

// ByValue groups the places of a list by their values, in the order in which the values first appear.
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

// ShownValues keeps a message short when every rank has something else to say.
const ShownValues = 4

// Differences is given a value for each process, and says which processes have which.
// It returns "" if all have the same.
func (r Roster) Differences(values []string) string {
	groups := ByValue(values)
	if len(groups) < 2 {
		return ""
	}
	var parts []string
	for _, holders := range groups[:min(len(groups), ShownValues)] {
		parts = append(parts, fmt.Sprintf("%s (%s)", holders.Value, r.WhereProcesses(holders.Members...)))
	}
	return strings.Join(units.AndMore(parts, len(groups)), "; ")
}

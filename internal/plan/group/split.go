package group

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"ncclbench/internal/hosthash"
)

// Split is a rule that gives each rank a color. The zero value makes one group.
type Split struct {
	// Operator is "node", "rail", "and", "or", "mod" or "div".
	Operator string
	Operand  int
	// ByProcess applies the arithmetic to the number of a rank's process, not to the rank.
	// That is what nccl-tests does.
	ByProcess bool
}

var (
	splitSyntax    = regexp.MustCompile(`^(and|or|mod|div|[&|%/]) *:? *(\w+)$`)
	symbolsToWords = strings.NewReplacer("&", "and", "|", "or", "%", "mod", "/", "div")
)

// ParseSplit reads "node", "rail", or an operator and a number, as in "mod 8" or "&0x7".
func ParseSplit(text string) (Split, error) {
	rule := strings.ToLower(strings.TrimSpace(text))
	if rule == "node" || rule == "rail" {
		return Split{Operator: rule}, nil
	}
	if match := splitSyntax.FindStringSubmatch(rule); match != nil {
		operator := symbolsToWords.Replace(match[1])
		operand, err := strconv.ParseUint(match[2], 0, 32)
		divides := operator == "mod" || operator == "div"
		if err == nil && (operand > 0 || !divides) {
			return Split{Operator: operator, Operand: int(operand)}, nil
		}
	}
	return Split{}, fmt.Errorf("%q is not a split rule; "+
		`use node, rail, or one of AND, OR, MOD and DIV with a number, as in "MOD 8"`, text)
}

// String returns the rule in a form that ParseSplit reads, or "" for the zero value.
func (s Split) String() string {
	if s.Operator == "" || s.Operator == "node" || s.Operator == "rail" {
		return s.Operator
	}
	return fmt.Sprint(s.Operator, " ", s.Operand)
}

// Apply groups the ranks. It takes one seat for each rank, in which Local counts ranks, not
// processes. threads is the number of ranks in each process.
func (s Split) Apply(seats []hosthash.Seat, threads int) *Groups {
	colors := make([]int, len(seats))
	for rank, seat := range seats {
		number := rank
		if s.ByProcess {
			number /= threads
		}
		switch s.Operator {
		case "node":
			colors[rank] = seat.Node
		case "rail":
			colors[rank] = seat.Local
		case "and":
			colors[rank] = number & s.Operand
		case "or":
			colors[rank] = number | s.Operand
		case "mod":
			colors[rank] = number % s.Operand
		case "div":
			colors[rank] = number / s.Operand
		}
	}
	return ByColor(colors)
}

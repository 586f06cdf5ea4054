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
	// ByProcess applies the arithmetic to a rank's process number, as nccl-tests does.
	ByProcess bool
}

var (
	splitSyntax = regexp.MustCompile(`^(and|or|mod|div|[&|%/]) *:? *(\w+)$`)
	symbols     = strings.NewReplacer("&", "and", "|", "or", "%", "mod", "/", "div")
)

// ParseSplit reads "node", "rail", or an operator and a number, as in "mod 8" or "&0x7".
func ParseSplit(text string) (Split, error) {
	folded := strings.ToLower(strings.TrimSpace(text))
	if folded == "node" || folded == "rail" {
		return Split{Operator: folded}, nil
	}
	if match := splitSyntax.FindStringSubmatch(folded); match != nil {
		operator := symbols.Replace(match[1])
		operand, err := strconv.ParseUint(match[2], 0, 32)
		if err == nil && (operand > 0 || operator == "and" || operator == "or") {
			return Split{Operator: operator, Operand: int(operand)}, nil
		}
	}
	return Split{}, fmt.Errorf("%q is no split; use node, rail, or AND, OR, MOD or DIV with a number, as in \"MOD 8\"", text)
}

func (s Split) String() string {
	if s.Operator == "" || s.Operator == "node" || s.Operator == "rail" {
		return s.Operator
	}
	return fmt.Sprint(s.Operator, " ", s.Operand)
}

// Apply groups the ranks, given the seat of each, with Local counting ranks, and the ranks in a process.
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

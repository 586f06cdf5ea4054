package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"ncclbench/internal/collective"
)

const sweepDefaults = `Sizes double from 8 B to 1 GiB (64 MiB with --backend mpi), as far as memory allows.
Each time is the slowest rank's median. For each row, the data of one untimed call
and of one timed batch is checked.`

func collectiveCommand(c *collective.Collective) *cobra.Command {
	f := new(sweepFlags)
	f.request.Collectives = []*collective.Collective{c}
	examples := []string{"ncclbench %s -g 8", "mpirun -np 16 ncclbench %s -b 1M -e 8G --save results/"}
	if c.Uneven {
		examples = append(examples, "mpirun -np 3 ncclbench %s --counts 15,6,0")
	}
	cmd := &cobra.Command{
		Use: c.Name, Aliases: aliases(c), Short: c.Summary, Long: c.Summary + ".\n\n" + sweepDefaults,
		Example: strings.ReplaceAll("  "+strings.Join(examples, "\n  "), "%s", c.Name),
		Args:    noArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return f.run(cmd, c.Name) },
	}
	f.add(cmd, f.request.Collectives, "table")
	return cmd
}

var wordStarts = strings.NewReplacer("alltoall", "all_to_all", "all", "all_", "reducescatter", "reduce_scatter", "sendrecv", "send_recv")

// aliases spells a name with underscores and with hyphens.
func aliases(c *collective.Collective) []string {
	if spaced := wordStarts.Replace(c.Name); spaced != c.Name {
		return []string{spaced, strings.ReplaceAll(spaced, "_", "-")}
	}
	return nil
}

// peerCommand stands in for one of nccl-tests' programs.
func peerCommand(program string, c *collective.Collective) *cobra.Command {
	f := new(sweepFlags)
	f.request.Collectives, f.request.AsNCCLTests = []*collective.Collective{c}, true
	cmd := &cobra.Command{
		Use: program,
		Long: fmt.Sprintf(`This is ncclbench %s, with the defaults, method and output of nccl-tests:
one size of 32M, steps of 1M, and the mean over 20 iterations and all ranks.`, c.Name),
		Example: fmt.Sprintf("  %[1]s -b 8 -e 128M -f 2 -g 8\n  mpirun -np 16 %[1]s -b 8 -e 8G -f 2", program),
		Args:    noArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return f.run(cmd, c.Name) },
	}
	f.add(cmd, f.request.Collectives, peerFormat)
	return cmd
}

func noArgs(cmd *cobra.Command, args []string) error {
	if len(args) > 0 {
		return fmt.Errorf("%s takes only flags, not %q", cmd.Name(), args[0])
	}
	return nil
}

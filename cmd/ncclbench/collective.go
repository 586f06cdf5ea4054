package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"ncclbench/internal/collective"
)

// sweepDefaults is the part of the help that all sweeps share.
const sweepDefaults = `By default, sizes double from 8 B to 1 GiB (64 MiB with --backend mpi).
The sweep stops earlier if there is not enough memory.

Operations are timed in batches. Each row of the output shows the time of one
operation: the median over the batches, on the slowest rank. The column busbw (bus
bandwidth) is the bandwidth, scaled so that it can be compared with a link's speed.

For each row, ncclbench checks the data of one untimed call and one timed batch.
With --duration, it checks every timed batch.`

// collectiveCommand returns the command that sweeps one collective.
func collectiveCommand(c *collective.Collective) *cobra.Command {
	f := new(sweepFlags)
	f.request.Collectives = []*collective.Collective{c}
	exampleLines := []string{
		"ncclbench " + c.Name + " -g 8",
		"mpirun -np 16 ncclbench " + c.Name + " -b 1M -e 8G --save results/",
	}
	if c.Uneven {
		exampleLines = append(exampleLines, "mpirun -np 3 ncclbench "+c.Name+" --counts 15,6,0")
	}
	cmd := &cobra.Command{
		Use:     c.Name,
		Aliases: aliases(c),
		Short:   c.Summary,
		Long: fmt.Sprintf("Measure %s over a range of sizes.\n%s.\n\n%s",
			c.Name, c.Summary, sweepDefaults),
		Example: examples(exampleLines...),
		Args:    noArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return f.run(cmd, c.Name) },
	}
	f.addFlags(cmd, f.request.Collectives, "table")
	return cmd
}

// wordSeparator puts underscores between the words of a collective's name.
var wordSeparator = strings.NewReplacer(
	"alltoall", "all_to_all",
	"all", "all_",
	"reducescatter", "reduce_scatter",
	"sendrecv", "send_recv",
)

// aliases returns the other spellings of a collective's name, such as all_reduce and all-reduce.
func aliases(c *collective.Collective) []string {
	underscored := wordSeparator.Replace(c.Name)
	if underscored == c.Name {
		return nil
	}
	return []string{underscored, strings.ReplaceAll(underscored, "_", "-")}
}

// ncclTestsCommand returns the stand-in for an nccl-tests program, such as all_reduce_perf.
func ncclTestsCommand(program string, c *collective.Collective) *cobra.Command {
	f := new(sweepFlags)
	f.request.Collectives = []*collective.Collective{c}
	f.request.AsNCCLTests = true
	cmd := &cobra.Command{
		Use: program,
		Long: "This is 'ncclbench " + c.Name + `', with nccl-tests' defaults, method and output.

By default it measures one size, 32M. Between -b and -e, sizes grow in steps of 1M.
A row's time is the mean over 20 iterations and over all ranks. With --precision
or --max-time, it is the median of several batches of iterations.`,
		Example: examples(
			program+" -b 8 -e 128M -f 2 -g 8",
			"mpirun -np 16 "+program+" -b 8 -e 8G -f 2",
		),
		Args: noArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return f.run(cmd, c.Name) },
	}
	f.addFlags(cmd, f.request.Collectives, ncclTestsFormat)
	return cmd
}

func noArgs(cmd *cobra.Command, args []string) error {
	if len(args) > 0 {
		return fmt.Errorf("%s takes only flags, not %q", cmd.Name(), args[0])
	}
	return nil
}

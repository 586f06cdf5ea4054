package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"ncclbench/internal/base/exit"
	"ncclbench/internal/format/text"
	"ncclbench/internal/plan"
	"ncclbench/internal/result"
	"ncclbench/internal/run/tune"
	"ncclbench/internal/session"
	"ncclbench/internal/verdict/tuning"
)

type tuneFlags struct {
	jobFlags
	request   plan.Request
	threshold float64
}

func tuneCommand() *cobra.Command {
	f := &tuneFlags{request: plan.Request{Method: defaultMethod()}}
	cmd := &cobra.Command{
		Use:   "tune {COLLECTIVE... | all}",
		Short: "Find NCCL settings that are faster than its defaults",
		Long: `Find NCCL settings that are faster than its defaults. This tries the algorithms
and protocols that NCCL enables on this system, and several numbers of channels.
By default, sizes go from 8 B to 1 GiB.

A setting is recommended only if it is faster again in a new measurement, and if
its data checks pass.

COLLECTIVE is one of: ` + tunableNames() + ".",
		Example: examples(
			"ncclbench tune allreduce -g 8",
			"mpirun -np 16 ncclbench tune allgather reducescatter -d bf16 -b 16M -e 512M",
		),
		ValidArgs: append(collectiveNames(tune.Collectives), "all"),
		Args:      f.readArgs,
		RunE:      f.run,
	}
	addSizeAndDataFlags(under(cmd, sizesHeading), &f.request)
	under(cmd, searchHeading).add("threshold", "", percentWithin(0.001, 99).into(&f.threshold),
		"recommend a setting only if it saves at least this much time (default 5%)")
	f.threshold = tuning.DefaultThreshold // set late, or the help would show a fraction
	f.addJobFlags(cmd, 1, verdictFormats)
	hideFlags(cmd, "backend")
	return cmd
}

// tunableNames lists the collectives that tune takes.
func tunableNames() string { return strings.Join(collectiveNames(tune.Collectives), ", ") }

func (f *tuneFlags) readArgs(_ *cobra.Command, args []string) error {
	if err := chooseCollectives(&f.request, args, tune.Collectives); err != nil {
		return err
	}
	for _, c := range f.request.Collectives {
		if !slices.Contains(tune.Collectives, c) {
			return fmt.Errorf("%s is made of Send and Recv, which have no algorithm to choose; "+
				"tune takes %s", c, tunableNames())
		}
	}
	return nil
}

func (f *tuneFlags) run(cmd *cobra.Command, _ []string) error {
	if f.Backend != result.NCCL {
		return exit.Usagef("tune tries NCCL's settings, so it needs GPUs; leave out --backend")
	}
	stdout, err := f.start(cmd, "tune")
	if err != nil {
		return err
	}
	p, err := f.request.Resolve(plan.NoVariables)
	if err != nil {
		return err
	}
	live := &tune.Live{Plan: p, Threshold: f.threshold}
	f.Plan = live
	f.CommandLimitsChannels = true
	show := func(report *tuning.Report) error {
		return printVerdict(stdout, f.format, report, text.WriteTuning)
	}
	saveAndShowVerdict(&f.jobFlags, live.Report, show)
	return session.Run(f.Options, live.Run)
}

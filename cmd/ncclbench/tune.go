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
	f := &tuneFlags{request: plan.Request{Method: plainMethod()}}
	names := collectiveNames(tune.Collectives)
	cmd := &cobra.Command{
		Use:   "tune {COLLECTIVE... | all}",
		Short: "Find the NCCL settings that beat its defaults",
		Long: `Try the algorithms, protocols and channel counts that NCCL enables here, from 8 B
to 1 GiB. A gain is recommended only if it holds on fresh samples and its data
is right. The collectives are ` + strings.Join(names, ", ") + ".",
		Example:   "  ncclbench tune allreduce -g 8\n  mpirun -np 16 ncclbench tune allgather reducescatter -d bf16 -b 16M -e 512M",
		ValidArgs: append(names, "all"),
		Args: func(_ *cobra.Command, args []string) (err error) {
			f.request.Collectives, f.request.Every, err = parseCollectives(args, tune.Collectives)
			for _, c := range f.request.Collectives {
				if !slices.Contains(tune.Collectives, c) {
					return fmt.Errorf("%s is made of Send and Recv, which have no algorithm to choose; tune takes %s", c, strings.Join(names, ", "))
				}
			}
			return err
		},
		RunE: f.run,
	}
	addSizeFlags(cmd, &f.request)
	addDataFlags(cmd, &f.request)
	cmd.Flags().Var(percentWithin(0.001, 99).into(&f.threshold), "threshold", "the smallest gain worth a setting (default 5%)")
	f.threshold = tuning.DefaultThreshold
	f.add(cmd, 1, verdictFormats)
	cmd.Flags().Lookup("backend").Hidden = true
	return cmd
}

func (f *tuneFlags) run(cmd *cobra.Command, _ []string) error {
	if f.Backend != result.NCCL {
		return exit.Usagef("tune tries NCCL's settings, so it needs GPUs; leave out --backend")
	}
	stdout, err := f.start(cmd, "tune")
	if err != nil {
		return err
	}
	live := &tune.Live{Threshold: f.threshold}
	if live.Plan, err = f.request.Resolve(plan.NoVariables); err != nil {
		return err
	}
	f.Plan, f.OwnChannelLimit = live, true
	deliver(&f.jobFlags, live.Report, func(r *tuning.Report) error { return printVerdict(stdout, f.format, r, text.WriteTuning) })
	return session.Run(f.Options, live.Run)
}

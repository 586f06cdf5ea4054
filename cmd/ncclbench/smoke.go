package main

import (
	"github.com/spf13/cobra"

	"ncclbench/internal/collective"
	"ncclbench/internal/format/text"
	"ncclbench/internal/plan"
	"ncclbench/internal/result"
	"ncclbench/internal/run/smoke"
	"ncclbench/internal/session"
)

type smokeFlags struct {
	jobFlags
	request plan.Request
}

func smokeCommand() *cobra.Command {
	f := &smokeFlags{request: plan.Request{Collectives: collective.All, Every: true, Method: plainMethod()}}
	cmd := &cobra.Command{
		Use:   "smoke",
		Short: "Check in seconds that a machine works: PASS or FAIL",
		Long: `Run every collective at a small, an odd and a large size, with checks, on every
visible GPU. Then measure each GPU's own copy bandwidth and each pair's link,
and fail if one is far below its like.`,
		Example: "  ncclbench smoke\n  ncclbench smoke --expect-gpus 8 --min-busbw 200\n  mpirun -np 16 ncclbench smoke",
		Args:    noArgs,
		RunE:    f.run,
	}
	cmd.Flags().Var(rate.into(&f.request.Method.MinBusBW), "min-busbw", "fail if any collective has less busbw at the large size")
	cmd.Flags().VarP(size.optional(&f.request.MaxBytes), "maxbytes", "e", "the large size (default 128M, or 8M with --backend mpi)")
	f.add(cmd, 0, verdictFormats)
	return cmd
}

func (f *smokeFlags) run(cmd *cobra.Command, _ []string) error {
	stdout, err := f.start(cmd, "smoke")
	if err != nil {
		return err
	}
	f.request.Backend = f.Backend
	p, err := smoke.Plan(f.request)
	if err != nil {
		return err
	}
	f.Plan, f.Views = p, []result.View{result.AtEnd(func(run *result.Run) error {
		if f.format == "json" {
			return run.Write(stdout)
		}
		return text.WriteSmoke(stdout, run)
	})}
	return session.Run(f.Options, func(rank *session.Rank) error { return smoke.Run(rank, *p) })
}

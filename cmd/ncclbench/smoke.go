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
	f := new(smokeFlags)
	f.request = plan.Request{
		Collectives:    collective.All,
		AllCollectives: true,
		Method:         defaultMethod(),
	}
	cmd := &cobra.Command{
		Use:   "smoke",
		Short: "Check in seconds that a machine works: PASS or FAIL",
		Long: `Check that a machine works, and print PASS or FAIL. By default, a single process
uses every visible GPU.

  1. Run every collective at three sizes, and check its data: a small size, a size
     that is not a power of two, and a large size.
  2. Measure how fast each GPU copies its own memory.
  3. Measure the link between each pair of GPUs in a node. With several nodes, also
     measure the link from each rank to one other node.

The result is FAIL if data is wrong, or if a GPU or link is much slower than the
others of its kind. A slow GPU or link is measured three times before it fails.
Without --min-busbw, a machine that is equally slow everywhere passes.`,
		Example: examples(
			"ncclbench smoke",
			"ncclbench smoke --expect-gpus 8 --min-busbw 200",
			"mpirun -np 16 ncclbench smoke",
		),
		Args: noArgs,
		RunE: f.run,
	}
	under(cmd, sizesHeading).add("maxbytes", "e", size.optional(&f.request.MaxBytes),
		"the large size (default 128M, or 8M with --backend mpi)")
	under(cmd, passFailHeading).add("min-busbw", "", bandwidth.into(&f.request.Method.MinBusBW),
		"fail if any collective's busbw at the large size is below this")
	f.addJobFlags(cmd, allGPUs, verdictFormats)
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
	show := func(run *result.Run) error {
		if f.format == "json" {
			return run.Write(stdout)
		}
		return text.WriteSmoke(stdout, run)
	}
	f.Plan = p
	f.Views = []result.View{result.AtEnd(show)}
	return session.Run(f.Options, func(rank *session.Rank) error { return smoke.Run(rank, *p) })
}

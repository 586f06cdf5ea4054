package main

import (
	"errors"
	"io"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"ncclbench/internal/base/exit"
	"ncclbench/internal/base/units"
	"ncclbench/internal/format/html"
	"ncclbench/internal/format/text"
	"ncclbench/internal/result"
	"ncclbench/internal/run/diagnose"
	"ncclbench/internal/session"
	"ncclbench/internal/verdict/diagnosis"
)

type diagnoseFlags struct {
	jobFlags
	launchReader
	options                       diagnosis.Options
	bytes                         *int64
	from, hostfile, exclude, html string
}

func diagnoseCommand() *cobra.Command {
	f := new(diagnoseFlags)
	cmd := &cobra.Command{
		Use:   "diagnose",
		Short: "Name the bad node, rail or GPU in one launch",
		Long: `Measure each node alone, then disjoint pairs of nodes on each rail, then suspects
again with partners known to be good, and last the healthy nodes together. On a
single node, do the same between its GPUs. Nothing on the cluster is changed.

Exits 1 with a suspect or another finding, and 5 where the evidence cannot tell.`,
		Example: `  mpirun -np 512 ncclbench diagnose --hostfile good.txt --html fleet.html
  srun ncclbench diagnose --min-busbw 40 --exclude bad.txt
  ncclbench diagnose --from pair-logs/`,
		Args: noArgs,
		RunE: f.run,
	}
	flags := cmd.Flags()
	flags.Var(percent.into(&f.options.Threshold), "threshold", "how far below the healthy level is slow (default 10%)")
	f.options.Threshold = diagnosis.DefaultThreshold
	flags.Var(rate.into(&f.options.MinBusBW), "min-busbw", "a pair below this is slow, whatever the others do")
	flags.BoolVar(&f.options.AllPairs, "all-pairs", false, "try every pair, in about as many rounds as nodes, to find a bad link")
	flags.VarP(size.optional(&f.bytes), "maxbytes", "e", "the size of a transfer (default 256M, or 4M with --backend mpi)")
	flags.StringVar(&f.hostfile, "hostfile", "", "write the healthy nodes to this `file`, for mpirun --hostfile")
	flags.StringVar(&f.exclude, "exclude", "", "write the suspect nodes to this `file`, for Slurm's --exclude")
	flags.StringVar(&f.html, "html", "", "write a page with heat maps to this `file`")
	flags.StringVar(&f.from, "from", "", "measure nothing: judge the saved two-node runs or logs in this `folder`")
	f.addFlag(cmd)
	f.add(cmd, 0, verdictFormats)
	return cmd
}

func (f *diagnoseFlags) run(cmd *cobra.Command, _ []string) error {
	if cmd.Flags().Changed("from") {
		return f.runRecorded(cmd)
	}
	if f.collective != "" {
		return exit.Usagef("--collective names that of the logs in --from; a live scan chooses its own")
	}
	stdout, err := f.start(cmd, "diagnose")
	if err != nil {
		return err
	}
	live := &diagnose.Live{Options: f.options, Bytes: diagnose.DefaultBytes}
	switch {
	case f.bytes != nil && *f.bytes < units.KiB:
		return exit.Usagef("-e must be at least 1K to say anything of a link")
	case f.bytes != nil:
		live.Bytes = *f.bytes
	case f.Backend == result.MPI:
		live.Bytes = diagnose.DefaultHostBytes
	}
	f.Plan = live
	f.Outputs = slices.DeleteFunc([]string{f.hostfile, f.exclude, f.html}, func(path string) bool { return path == "" })
	deliver(&f.jobFlags, live.Report, func(r *diagnosis.Report) error { return f.show(stdout, r) })
	return session.Run(f.Options, live.Run)
}

func (f *diagnoseFlags) runRecorded(cmd *cobra.Command) (err error) {
	cmd.Flags().Visit(func(flag *pflag.Flag) {
		if !slices.Contains([]string{"from", "collective", "threshold", "min-busbw", "hostfile", "exclude", "html", "format"}, flag.Name) {
			err = exit.Usagef("%s is for a live scan, and --from measures nothing; leave one of them out", spelling(flag.Shorthand, flag.Name))
		}
	})
	if err != nil {
		return err
	}
	launches, err := f.read(f.from)
	if err != nil {
		return err
	}
	r, err := diagnosis.FromLaunches(launches, f.options)
	if err == nil {
		err = f.show(cmd.OutOrStdout(), r)
	}
	if err != nil {
		return err
	}
	return exit.Silently(r.ExitCode)
}

// show writes the lists of hosts only after a whole scan, since half of one clears and blames too few.
func (f *diagnoseFlags) show(stdout io.Writer, r *diagnosis.Report) error {
	if !r.Measured() {
		return printVerdict(stdout, f.format, r, text.WriteDiagnosis)
	}
	var err error
	if !r.Unfinished {
		err = errors.Join(writeIfAsked(f.hostfile, func(w io.Writer) error { return text.WriteHostfile(w, r) }), writeIfAsked(f.exclude, func(w io.Writer) error { return text.WriteExclude(w, r) }))
	}
	return errors.Join(err, writeIfAsked(f.html, func(w io.Writer) error { return html.Diagnosis(r).Write(w) }), printVerdict(stdout, f.format, r, text.WriteDiagnosis))
}

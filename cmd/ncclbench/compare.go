package main

import (
	"io"
	"strings"

	"github.com/spf13/cobra"

	"ncclbench/internal/base/exit"
	"ncclbench/internal/format/html"
	"ncclbench/internal/format/text"
	"ncclbench/internal/verdict/compare"
)

type compareFlags struct {
	launchReader
	options      compare.Options
	format, html string
}

func compareCommand() *cobra.Command {
	f := compareFlags{launchReader: launchReader{skipSamples: true}, format: "table"}
	cmd := &cobra.Command{
		Use:   "compare BASELINE CANDIDATE",
		Short: "Tell whether a candidate is slower than a baseline, for a CI gate",
		Long: `Tell whether a candidate is slower than a baseline. Each is a file or a folder of
launches: results from --save, or the logs and -J files of nccl-tests.

The baseline's launches show the noise, so give it at least 3, and better 7. One
candidate launch is enough. With fewer than 3, only a slowdown of 25% over a band
of sizes, or wrong data, is a regression.

Exit codes: 0 pass, 1 regression, 2 bad input or launches that cannot be compared,
5 inconclusive.`,
		Example: `  ncclbench compare baseline/ candidate.json
  ncclbench compare baseline/ candidate/ --threshold 3% --html compare.html
  ncclbench compare old-logs/ candidate/ --collective allreduce --format markdown`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 2 {
				return exit.Usagef("compare takes a BASELINE and a CANDIDATE, but was given %d; put several launches in a folder", len(args))
			}
			return nil
		},
		RunE: f.run,
	}
	flags := cmd.Flags()
	flags.Var(percentWithin(0, 10_000).into(&f.options.Threshold), "threshold", "the smallest slowdown that matters (default 5%)")
	f.options.Threshold = compare.DefaultThreshold
	flags.Var(oneOf(compare.Allowances...).list(&f.options.Allow), "allow", "accept what is otherwise refused: "+strings.Join(compare.Allowances, ", "))
	addFormatFlag(cmd, &f.format, text.ComparisonFormats())
	flags.StringVar(&f.html, "html", "", "also write a page with both sides to this `file`")
	f.addFlag(cmd)
	completeChoices(cmd, "allow", compare.Allowances)
	return cmd
}

func (f *compareFlags) run(cmd *cobra.Command, args []string) error {
	baseline, err := f.read(args[0])
	if err != nil {
		return err
	}
	candidate, err := f.read(args[1])
	if err != nil {
		return err
	}
	comparison, err := compare.Launches(baseline, candidate, f.options)
	if err != nil {
		return err
	}
	if err := text.WriteComparison(cmd.OutOrStdout(), comparison, f.format); err != nil {
		return err
	}
	if err := writeIfAsked(f.html, func(w io.Writer) error { return html.Comparison(comparison).Write(w) }); err != nil {
		return err
	}
	return exit.Silently(comparison.ExitCode)
}

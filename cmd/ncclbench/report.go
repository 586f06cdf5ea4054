package main

import (
	"cmp"
	"io"

	"github.com/spf13/cobra"

	"ncclbench/internal/base/exit"
	"ncclbench/internal/format/html"
	"ncclbench/internal/format/text"
	"ncclbench/internal/result"
)

type reportFlags struct {
	launchReader
	format, html, svg string
}

func reportCommand() *cobra.Command {
	var f reportFlags
	cmd := &cobra.Command{
		Use:   "report FILE...",
		Short: "Show saved results, in any format or as a page with charts",
		Long: `Show saved results. Each FILE is a sweep from --save, a log or -J file of
nccl-tests, or a folder of them. A run that failed is shown as such, and named on
stderr; the exit code only says whether the files could be read.`,
		Example: `  ncclbench report result.json
  ncclbench report nightly/ --format csv > nightly.csv
  ncclbench report before.json after.json all_reduce.log --html report.html`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 {
				return exit.Usagef("report needs a file or a folder of results")
			}
			return nil
		},
		RunE: f.run,
	}
	flags := cmd.Flags()
	addFormatFlag(cmd, &f.format, text.Formats())
	flags.Lookup("format").Usage += " (default: table, or nothing with --html or --svg)"
	flags.StringVar(&f.html, "html", "", "write a page with charts to this `file`")
	flags.StringVar(&f.svg, "svg", "", "write the first bandwidth chart to this `file`")
	f.addFlag(cmd)
	return cmd
}

func (f *reportFlags) run(cmd *cobra.Command, args []string) error {
	launches, err := f.read(args...)
	if err != nil {
		return err
	}
	for _, launch := range launches {
		for _, caveat := range launch.Caveats() {
			warnAbout(launch.Source, caveat)
		}
	}
	if f.format != "" || f.html+f.svg == "" {
		if err := text.ShowAll(cmp.Or(f.format, "table"), cmd.OutOrStdout(), result.Runs(launches)); err != nil {
			return err
		}
	}
	return cmp.Or(
		writeIfAsked(f.html, func(w io.Writer) error { return html.Report(launches).Write(w) }),
		writeIfAsked(f.svg, func(w io.Writer) error { return html.WriteFirstChart(w, launches) }))
}

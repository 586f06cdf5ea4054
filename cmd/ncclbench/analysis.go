package main

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"ncclbench/internal/collective"
	"ncclbench/internal/exit"
	"ncclbench/internal/load"
	"ncclbench/internal/outfile"
	"ncclbench/internal/report"
)

// analysisCommands read saved results, and need no GPU and no MPI.
func analysisCommands() []*cobra.Command {
	return []*cobra.Command{compareCommand(), reportCommand()}
}

// launchReader opens saved launches as its flag says.
type launchReader struct {
	collective  string
	skipSamples bool
}

func (r *launchReader) addFlag(cmd *cobra.Command) {
	cmd.Flags().StringVar(&r.collective, "collective", "", "the collective of nccl-tests logs that name none (default: from the file's name)")
}

func (r *launchReader) read(cmd *cobra.Command, paths ...string) (launches []load.Launch, err error) {
	options := load.Options{SkipSamples: r.skipSamples}
	options.Skipped = func(path string) { warnAbout(cmd, path, "skipped, as it is not a file of results") }
	if r.collective != "" {
		if options.Collective, err = collective.Parse(r.collective); err != nil {
			return nil, exit.Usagef("--collective: %v", err)
		}
	}
	return load.Paths(paths, options)
}

func warnAbout(cmd *cobra.Command, source, text string) {
	fmt.Fprintln(cmd.ErrOrStderr(), report.Printable("ncclbench: "+source+": "+text))
}

// writeIfAsked writes a file whose path is the value of a flag.
func writeIfAsked(path string, write func(io.Writer) error) error {
	if path == "" {
		return nil
	}
	if err := outfile.Write(path, write); err != nil {
		return exit.Usagef("%v", err)
	}
	return nil
}

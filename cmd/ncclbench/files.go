package main

import (
	"errors"
	"io"

	"github.com/spf13/cobra"

	"ncclbench/internal/base/console"
	"ncclbench/internal/base/exit"
	"ncclbench/internal/base/outfile"
	"ncclbench/internal/collective"
	"ncclbench/internal/format/load"
	"ncclbench/internal/result"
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

func (r *launchReader) read(paths ...string) (launches []result.Launch, err error) {
	options := load.Options{SkipSamples: r.skipSamples}
	options.Skipped = func(path string) { warnAbout(path, "skipped, as it is not a file of results") }
	if r.collective != "" {
		if options.Collective, err = collective.Parse(r.collective); err != nil {
			return nil, exit.Usagef("--collective: %v", err)
		}
	}
	return load.Paths(paths, options)
}

func warnAbout(source, text string) {
	console.Error(errors.New(console.Printable(source + ": " + text)))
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

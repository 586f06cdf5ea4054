package main

import (
	"errors"
	"io"

	"ncclbench/internal/base/console"
	"ncclbench/internal/base/exit"
	"ncclbench/internal/base/outfile"
	"ncclbench/internal/collective"
	"ncclbench/internal/format/load"
	"ncclbench/internal/result"
)

// launchReader reads saved launches. It owns the flag --collective.
type launchReader struct {
	collectiveName string
	skipSamples    bool
	// skipped has the entries of folders that the last call of read skipped.
	skipped []string
}

func (r *launchReader) addCollectiveFlag(flags section) {
	flags.addString("collective", "", &r.collectiveName,
		"the `name` of the collective, for nccl-tests logs that do not name it "+
			"(default: taken from the file's name)")
}

func (r *launchReader) read(paths ...string) ([]result.Launch, error) {
	r.skipped = nil
	options := load.Options{
		SkipSamples: r.skipSamples,
		Skipped: func(path string) {
			r.skipped = append(r.skipped, path)
			warnAbout(path, "skipped, because it is not a result file")
		},
	}
	if r.collectiveName != "" {
		c, err := collective.Parse(r.collectiveName)
		if err != nil {
			return nil, exit.Usagef("--collective: %v", err)
		}
		options.Collective = c
	}
	return load.Paths(paths, options)
}

// warnAbout prints a warning about an input file on standard error.
func warnAbout(source, warning string) {
	console.Error(errors.New(console.Printable(source + ": " + warning)))
}

// writeIfAsked writes the file that a flag names. An empty path means that the flag was not given.
func writeIfAsked(path string, write func(io.Writer) error) error {
	if path == "" {
		return nil
	}
	if err := outfile.Write(path, write); err != nil {
		return exit.Usagef("%v", err)
	}
	return nil
}

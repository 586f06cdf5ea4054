package main

import (
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"ncclbench/internal/collective"
)

func runCommand() *cobra.Command {
	f := new(sweepFlags)
	cmd := &cobra.Command{
		Use:   "run {COLLECTIVE... | all}",
		Short: "Sweep several collectives in one launch",
		Long: "Sweep several collectives on one communicator and one pair of buffers.\n" +
			"Under all, what cannot run here is listed as skipped.\n\n" + sweepDefaults,
		Example:   "  ncclbench run all -g 8 -e 128M\n  mpirun -np 16 ncclbench run allreduce allgather reducescatter -d bf16",
		ValidArgs: append(collectiveNames(collective.All), "all"),
		Args: func(_ *cobra.Command, args []string) (err error) {
			f.request.Collectives, f.request.Every, err = parseCollectives(args, collective.All)
			return err
		},
		RunE: func(cmd *cobra.Command, _ []string) error { return f.run(cmd, "run") },
	}
	f.add(cmd, collective.All, "table")
	return cmd
}

func collectiveNames(collectives []*collective.Collective) (names []string) {
	for _, c := range collectives {
		names = append(names, c.Name)
	}
	return names
}

// parseCollectives reads at least one name, and takes each collective once. "all" stands for those in all.
func parseCollectives(args []string, all []*collective.Collective) (collectives []*collective.Collective, every bool, err error) {
	switch every = slices.ContainsFunc(args, func(arg string) bool { return strings.EqualFold(arg, "all") }); {
	case len(args) == 0:
		return nil, false, errors.New("name at least one collective, such as allreduce, or all")
	case every && len(args) > 1:
		return nil, false, errors.New("all stands for every collective; give it alone")
	case every:
		return all, true, nil
	}
	for _, arg := range args {
		c, err := collective.Parse(arg)
		if err != nil {
			return nil, false, err
		}
		if !slices.Contains(collectives, c) {
			collectives = append(collectives, c)
		}
	}
	return collectives, false, nil
}

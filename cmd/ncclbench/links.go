package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"ncclbench/internal/format/nccltests"
)

func linksCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "links DIR",
		Short: "Make symbolic links named like nccl-tests' programs, for existing scripts",
		Long: `Make symbolic links to this binary in DIR, named like the programs of nccl-tests:
all_reduce_perf, all_reduce_perf_mpi and so on. Started through such a link,
ncclbench uses the defaults, method and output of nccl-tests.

A file that is not a link is never replaced.`,
		Example: examples("ncclbench links /opt/nccl-tests/build"),
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return errors.New("links needs one folder")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			folder := args[0]
			count, err := nccltests.MakeLinks(folder)
			if err != nil {
				return err
			}
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "Made %d links in %s.\n", count, folder)
			return err
		},
	}
}

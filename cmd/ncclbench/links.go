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
		Short: "Make links under nccl-tests' program names, for existing scripts",
		Long: `Make all_reduce_perf, all_reduce_perf_mpi and the rest in DIR, as links to this
binary. Under those names it takes the defaults, method and output of nccl-tests.
A file that is not a link is never replaced.`,
		Example: "  ncclbench links /opt/nccl-tests/build",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return errors.New("links needs one folder")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			count, err := nccltests.MakeLinks(args[0])
			if err == nil {
				_, err = fmt.Fprintf(cmd.OutOrStdout(), "Made %d links in %s.\n", count, args[0])
			}
			return err
		},
	}
}

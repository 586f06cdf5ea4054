package main

import (
	"github.com/spf13/cobra"

	"ncclbench/internal/native"
	"ncclbench/internal/session"
)

func versionCommand() *cobra.Command {
	var mpi, nccl string
	cmd := &cobra.Command{
		Use:     "version",
		Short:   "Show the build, and which MPI, driver and NCCL it would load",
		Example: "  ncclbench version\n  mpirun -np 1 ncclbench version   # the MPI that this launcher would bring",
		Args:    noArgs,
		RunE: func(*cobra.Command, []string) error {
			stdout, err := native.ReserveStdout()
			if err != nil {
				return err
			}
			return session.WriteInventory(stdout, mpi, nccl)
		},
	}
	addLibraryFlags(cmd, &mpi, &nccl)
	return cmd
}

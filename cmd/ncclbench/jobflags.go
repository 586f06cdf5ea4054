package main

import (
	"cmp"
	"io"
	"os"
	"regexp"

	"github.com/spf13/cobra"

	"ncclbench/internal/base/exit"
	"ncclbench/internal/native"
	"ncclbench/internal/plan/roster"
	"ncclbench/internal/result"
	"ncclbench/internal/session"
)

const manyRanks = 1 << 24

// jobFlags are the flags of every command that measures.
type jobFlags struct {
	session.Options
	gpus   int
	format string
}

// add declares the flags. gpus is the default of -g, with 0 for every GPU, and the first format is the default.
func (f *jobFlags) add(cmd *cobra.Command, gpus int, formats []string) {
	f.Backend, f.Deadline, f.gpus, f.format = result.NCCL, session.DefaultDeadline, gpus, formats[0]
	flags := cmd.Flags()
	flags.SortFlags = false
	gpusHelp := "GPUs in each process, one rank each"
	if gpus == 0 {
		gpusHelp += " (default: all, or 1 with several processes)"
	}
	flags.VarP(whole(1, roster.MaxThreads).into(&f.gpus), "ngpus", "g", gpusHelp)
	flags.BoolVar(&f.ShareGPU, "share-gpu", false, "let ranks share a GPU, to try several ranks on one")
	flags.Var(oneOf(result.NCCL, result.MPI).into(&f.Backend), "backend", "nccl, or mpi for MPI's own collectives on host memory")
	addFormatFlag(cmd, &f.format, formats)
	flags.StringVar(&f.Save, "save", "", "write the result to this `file`, or under a fresh name in DIR/")
	flags.VarP(deadline.into(&f.Deadline), "timeout", "T", "give up after so long without progress; 0 never does")
	flags.Var(whole(1, manyRanks).into(&f.Expect.Ranks), "expect-ranks", "fail unless the job has so many ranks")
	flags.Var(whole(1, manyRanks).into(&f.Expect.Nodes), "expect-nodes", "fail unless the job has so many hosts")
	flags.Var(whole(1, manyRanks).into(&f.Expect.GPUs), "expect-gpus", "fail unless the job uses so many GPUs")
	flags.StringVar(&f.Expect.NCCL, "expect-nccl", "", "fail unless every rank has this NCCL `version`, as in 2.28 or 2.28.3")
	addLibraryFlags(cmd, &f.MPILibrary, &f.NCCLLibrary)
	completeChoices(cmd, "backend", []string{result.NCCL, result.MPI})
}

func addLibraryFlags(cmd *cobra.Command, mpi, nccl *string) {
	cmd.Flags().StringVar(mpi, "mpi-lib", os.Getenv("NCCLBENCH_MPI_LIB"), "`path` of the MPI library (or NCCLBENCH_MPI_LIB)")
	cmd.Flags().StringVar(nccl, "nccl-lib", os.Getenv("NCCLBENCH_NCCL_LIB"), "`path` of the NCCL library (or NCCLBENCH_NCCL_LIB)")
}

// gpuFlags are the flags that mean nothing on host memory, each with the value that asks for nothing.
var gpuFlags = [][2]string{
	{"ngpus", "1"}, {"nthreads", "1"}, {"share-gpu", "false"}, {"expect-gpus", ""}, {"expect-nccl", ""}, {"nccl-lib", ""},
	{"cudagraph", "0"}, {"local_register", "0"}, {"stream_null", "0"}, {"parallel_init", "0"}, {"cta_policy", ""}, {"explain", "false"},
}

var versionSyntax = regexp.MustCompile(`^(\d+(\.\d+){0,2})?$`)

// start checks the flags, and returns the standard output that no library can print to.
func (f *jobFlags) start(cmd *cobra.Command, command string) (io.Writer, error) {
	for _, entry := range gpuFlags {
		if flag := cmd.Flags().Lookup(entry[0]); f.Backend == result.MPI && flag != nil && flag.Changed && flag.Value.String() != entry[1] {
			return nil, exit.Usagef("%s needs GPUs, and --backend mpi runs one rank a process on host memory.\nLeave one of them out; with mpi, mpirun -np sets the number of ranks", spelling(flag.Shorthand, flag.Name))
		}
	}
	if !versionSyntax.MatchString(f.Expect.NCCL) {
		return nil, exit.Usagef("--expect-nccl %q is no version; write it like 2.28 or 2.28.3", f.Expect.NCCL)
	}
	if cmd.Flags().Changed("save") && f.Save == "" {
		return nil, exit.Usagef("--save has an empty path; is a variable unset?")
	}
	f.Command, f.Threads = command, cmp.Or(f.Threads, f.gpus)
	return native.ReserveStdout()
}

func spelling(shorthand, name string) string {
	if shorthand != "" {
		return "-" + shorthand + " (--" + name + ")"
	}
	return "--" + name
}

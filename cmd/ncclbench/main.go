// Command ncclbench benchmarks and checks NCCL collectives. This package only
// wires flags to the packages that do the work.
package main

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"ncclbench/internal/base/console"
	"ncclbench/internal/base/exit"
	"ncclbench/internal/base/version"
	"ncclbench/internal/collective"
	"ncclbench/internal/session"
)

// MPI expects to be started and ended on the process's first thread.
func init() { runtime.LockOSThread() }

func main() {
	os.Exit(int(run(os.Args)))
}

func run(args []string) exit.Code {
	root := rootCommand(filepath.Base(args[0]))
	root.SetArgs(args[1:])
	started := false
	root.PersistentPreRun = func(*cobra.Command, []string) { started = true }
	cmd, err := root.ExecuteC()
	if err != nil && !started { // cobra has refused the command line
		err = exit.Usagef("%s\nRun '%s --help' for the flags and examples", strings.TrimSpace(err.Error()), cmd.CommandPath())
	}
	if fault, ok := errors.AsType[*exit.Error](err); ok && fault.Code == exit.Usage && fault.Message != "" && cmd.GroupID != analysisGroup {
		var library string
		if flag := cmd.Flags().Lookup("mpi-lib"); flag != nil {
			library = flag.Value.String()
		}
		return session.Refuse(err, library)
	}
	console.Error(err)
	return exit.CodeOf(err)
}

const (
	collectiveGroup = "collective"
	measureGroup    = "measure"
	analysisGroup   = "analysis"
)

// rootCommand returns the whole tool or, under one of nccl-tests' program names, that program.
func rootCommand(program string) *cobra.Command {
	root := toolCommand()
	if c := collective.ByProgram(program); c != nil {
		root = peerCommand(program, c)
	}
	root.SilenceUsage, root.SilenceErrors = true, true
	// nccl-tests writes its long flags with underscores; both spellings work everywhere.
	root.SetGlobalNormalizationFunc(func(_ *pflag.FlagSet, name string) pflag.NormalizedName {
		if underscored := strings.ReplaceAll(name, "-", "_"); peerLongNames[underscored] {
			return pflag.NormalizedName(underscored)
		}
		return pflag.NormalizedName(strings.ReplaceAll(name, "_", "-"))
	})
	return root
}

func toolCommand() *cobra.Command {
	cobra.EnableCommandSorting, cobra.EnableCaseInsensitive = false, true
	root := &cobra.Command{
		Use:     "ncclbench",
		Short:   "Benchmark and check NCCL collectives, on one machine or under mpirun",
		Version: version.String(),
		Example: `  ncclbench smoke                       # does this machine work?
  ncclbench allreduce -g 8              # eight local GPUs, no MPI needed
  mpirun -np 16 ncclbench allreduce     # one rank for each GPU
  mpirun -np 16 ncclbench diagnose      # which node is bad?
  ncclbench compare baseline/ new.json  # did it get slower?`,
	}
	root.AddGroup(
		&cobra.Group{ID: collectiveGroup, Title: "Sweep one collective:"},
		&cobra.Group{ID: measureGroup, Title: "Measure:"},
		&cobra.Group{ID: analysisGroup, Title: "Read saved results:"})
	add := func(group string, commands ...*cobra.Command) {
		for _, cmd := range commands {
			cmd.GroupID = group
			root.AddCommand(cmd)
		}
	}
	for _, c := range collective.All {
		add(collectiveGroup, collectiveCommand(c))
	}
	add(measureGroup, runCommand(), smokeCommand(), diagnoseCommand(), tuneCommand())
	add(analysisGroup, analysisCommands()...)
	add("", versionCommand(), linksCommand())
	return root
}

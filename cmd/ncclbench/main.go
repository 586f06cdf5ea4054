// Command ncclbench benchmarks and checks NCCL collectives.
package main

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"ncclbench/internal/exit"
)

func main() {
	root := &cobra.Command{Use: "ncclbench", SilenceUsage: true, SilenceErrors: true}
	root.SetFlagErrorFunc(func(_ *cobra.Command, err error) error { return exit.Usagef("%v", err) })
	root.AddCommand(analysisCommands()...)
	err := root.Execute()
	if err != nil && err.Error() != "" {
		fmt.Fprintln(os.Stderr, "ncclbench:", err)
	}
	os.Exit(int(exit.CodeOf(err)))
}

package main

import "github.com/spf13/cobra"

// analysisCommands read saved results, and need no GPU and no MPI.
func analysisCommands() []*cobra.Command {
	return nil
}

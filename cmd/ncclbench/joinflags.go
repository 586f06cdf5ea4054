package main

import (
	"errors"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"ncclbench/internal/job/launcher"
)

// addJoinFlags declares the flags that say how to join a job. They are kept as text, because
// the package launcher checks them together with the variables that they override.
func addJoinFlags(flags section) {
	flags.add("rendezvous", "", nonEmptyText("host:port"),
		"meet the other processes at this port of process 0; "+
			"torchrun, srun and Kubeflow need no such flag (or set NCCLBENCH_RENDEZVOUS)")
	flags.add("process", "", nonEmptyText("n"),
		"the number of this process, from 0 (or set NCCLBENCH_PROCESS)")
	flags.add("processes", "", nonEmptyText("n"),
		"the number of processes in the job (or set NCCLBENCH_PROCESSES)")
	flags.addSwitch("alone", new(bool),
		"make this process the whole job, whatever the launcher's variables say "+
			"(or set NCCLBENCH_ALONE=1)")
}

// nonEmptyText refuses an empty value, which would otherwise look like a flag that was not given.
func nonEmptyText(typeName string) pflag.Value {
	return &flagValue{typeName: typeName, set: func(text string) error {
		if text == "" {
			return errors.New("it is empty; check for an unset shell variable")
		}
		return nil
	}}
}

// joinRequestOf returns the join flags that were given. It also works on a refused command line.
func joinRequestOf(cmd *cobra.Command) launcher.Request {
	request := launcher.Request{
		Rendezvous: flagText(cmd, "rendezvous"),
		Process:    flagText(cmd, "process"),
		Processes:  flagText(cmd, "processes"),
	}
	if cmd.Flags().Changed("alone") {
		request.Alone = flagText(cmd, "alone")
	}
	return request
}

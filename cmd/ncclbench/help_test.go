package main

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"ncclbench/internal/collective"
)

// measuringCommands returns the commands that have many flags, with the nccl-tests programs.
func measuringCommands() (commands []*cobra.Command) {
	for _, cmd := range rootCommand("ncclbench").Commands() {
		if cmd.GroupID == collectiveGroup || cmd.GroupID == measureGroup {
			commands = append(commands, cmd)
		}
	}
	for _, c := range collective.All {
		if c.Program != "" {
			commands = append(commands, rootCommand(c.Program))
		}
	}
	return commands
}

// listedFlag is a flag as the printed help shows it.
type listedFlag struct {
	name    string
	heading heading
}

var (
	titleLine = regexp.MustCompile(`^(\S.*):$`)
	flagLine  = regexp.MustCompile(`^  (?:-\w,|   ) --(\S+) `)
)

// listedFlags reads the flags from a command's printed help, in order.
func listedFlags(cmd *cobra.Command) (listed []listedFlag) {
	var current heading
	for line := range strings.SplitSeq(cmd.UsageString(), "\n") {
		if match := titleLine.FindStringSubmatch(line); match != nil {
			current = heading(match[1])
		}
		if match := flagLine.FindStringSubmatch(line); match != nil {
			listed = append(listed, listedFlag{name: match[1], heading: current})
		}
	}
	return listed
}

func TestEveryVisibleFlagIsUnderAHeading(t *testing.T) {
	for _, cmd := range measuringCommands() {
		listedUnder := map[string][]heading{}
		for _, flag := range listedFlags(cmd) {
			listedUnder[flag.name] = append(listedUnder[flag.name], flag.heading)
		}
		cmd.Flags().VisitAll(func(flag *pflag.Flag) {
			got := listedUnder[flag.Name]
			switch {
			case flag.Hidden && got != nil:
				t.Errorf("%s: the hidden flag --%s is listed under %q", cmd.Name(), flag.Name, got)
			case !flag.Hidden && (len(got) != 1 || !slices.Contains(headings, got[0])):
				t.Errorf("%s: --%s is listed under %q; want one heading",
					cmd.Name(), flag.Name, got)
			}
		})
	}
}

func TestEverydayFlagsComeFirst(t *testing.T) {
	everyday := []string{
		"minbytes", "maxbytes", "stepfactor", "datatype", "op",
		"ngpus", "backend", "format", "save", "min-busbw", "expect-gpus",
	}
	specialist := []string{
		"precision", "max-time", "warmup_iters", "agg_iters", "cudagraph", "cta_policy",
		"local_register", "nthreads", "mpi-lib", "nccl-lib",
	}
	for _, cmd := range measuringCommands() {
		firstSpecialist := ""
		for _, flag := range listedFlags(cmd) {
			if firstSpecialist == "" && slices.Contains(specialist, flag.name) {
				firstSpecialist = flag.name
			}
			if firstSpecialist != "" && slices.Contains(everyday, flag.name) {
				t.Errorf("%s: --%s is listed after --%s", cmd.Name(), flag.name, firstSpecialist)
			}
		}
		if firstSpecialist == "" {
			t.Errorf("%s: the help lists no specialist flag", cmd.Name())
		}
	}
}

func TestACommandWithFewFlagsHasOneList(t *testing.T) {
	cmd, _, err := rootCommand("ncclbench").Find([]string{"report"})
	if err != nil {
		t.Fatal(err)
	}
	listed := listedFlags(cmd)
	hasHeading := func(flag listedFlag) bool { return flag.heading != "Flags" }
	if len(listed) == 0 || slices.ContainsFunc(listed, hasHeading) {
		t.Errorf("the help lists %v; want all flags under Flags", listed)
	}
}

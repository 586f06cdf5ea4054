package main

import (
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// heading is a title under which the help lists related flags.
type heading string

const (
	sizesHeading    heading = "Sizes and data"
	whereHeading    heading = "Where it runs"
	outputHeading   heading = "Output"
	passFailHeading heading = "Pass or fail"
	searchHeading   heading = "Search"
	savedHeading    heading = "Saved runs"
	samplingHeading heading = "Sampling and checks"
	advancedHeading heading = "Advanced nccl-tests options"
	joinHeading     heading = "Joining without MPI"
	libraryHeading  heading = "Libraries"

	// noHeading is for the flags of a command that has only a few, and for --help.
	noHeading heading = ""
)

// headings is the order in which the help lists the headings. The everyday flags come first.
var headings = []heading{
	sizesHeading,
	whereHeading,
	outputHeading,
	passFailHeading,
	searchHeading,
	savedHeading,
	samplingHeading,
	advancedHeading,
	joinHeading,
	libraryHeading,
	noHeading,
}

// headingAnnotation is the key of the flag annotation that stores a flag's heading.
const headingAnnotation = "heading"

// helpWidth is the column at which a flag's help is wrapped.
const helpWidth = 100

// section declares flags under one heading. In its methods, letter is the flag's short form, or "".
// A word in backquotes in the help becomes the name of the flag's value.
type section struct {
	cmd     *cobra.Command
	heading heading
}

// under returns the section of a command that has the given heading.
func under(cmd *cobra.Command, h heading) section { return section{cmd: cmd, heading: h} }

// add declares a flag whose value comes from a parser.
func (s section) add(name, letter string, value pflag.Value, help string) {
	s.cmd.Flags().VarP(value, name, letter, help)
	s.annotate(name)
}

// addString declares a flag that takes any text. The current value of target is the default.
func (s section) addString(name, letter string, target *string, help string) {
	s.cmd.Flags().StringVarP(target, name, letter, *target, help)
	s.annotate(name)
}

// addSwitch declares a flag that takes no value.
func (s section) addSwitch(name string, target *bool, help string) {
	s.cmd.Flags().BoolVar(target, name, false, help)
	s.annotate(name)
}

// addFormat declares --format. The moreHelp text follows the list of formats.
func (s section) addFormat(target *string, formats []string, moreHelp string) {
	help := "the output format: " + strings.Join(formats, ", ") + moreHelp
	s.add("format", "", oneOf(formats...).into(target), help)
	s.completeWith("format", formats...)
}

// completeWith gives the shell a list of values with which to complete a flag.
func (s section) completeWith(name string, choices ...string) {
	complete := cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp)
	_ = s.cmd.RegisterFlagCompletionFunc(name, complete) // cannot fail: the flag exists
}

func (s section) annotate(name string) {
	flags := s.cmd.Flags()
	flags.SortFlags = false // the help keeps the order in which the flags are declared
	flags.Lookup(name).Annotations = map[string][]string{headingAnnotation: {string(s.heading)}}
}

func headingOf(flag *pflag.Flag) heading {
	if values := flag.Annotations[headingAnnotation]; len(values) > 0 {
		return heading(values[0])
	}
	return noHeading
}

// listFlagsUnderHeadings changes the help of root and of all its commands. It replaces only the
// list of flags in cobra's template, so the rest of the help keeps cobra's usual layout.
func listFlagsUnderHeadings(root *cobra.Command) {
	const plainList = "Flags:\n{{.LocalFlags.FlagUsages | trimTrailingWhitespaces}}"
	cobra.AddTemplateFunc("flagHelp", flagHelp)
	template := strings.Replace(root.UsageTemplate(), plainList, "{{flagHelp .LocalFlags}}", 1)
	root.SetUsageTemplate(template)
}

// flagHelp lists the visible flags under their headings.
func flagHelp(flags *pflag.FlagSet) string {
	var blocks []string
	for _, h := range headings {
		members := flagsUnder(flags, h)
		if !members.HasAvailableFlags() {
			continue
		}
		title := string(h)
		if h == noHeading {
			title = "Flags"
			if len(blocks) > 0 {
				title = "Other flags"
			}
		}
		list := strings.TrimRight(members.FlagUsagesWrapped(helpWidth), "\n")
		// pflag shows this after every switch, although a switch needs no value.
		const optionalValue = "[=true|false]"
		list = strings.ReplaceAll(list, optionalValue, strings.Repeat(" ", len(optionalValue)))
		blocks = append(blocks, title+":\n"+list)
	}
	return strings.Join(blocks, "\n\n")
}

// flagsUnder returns the flags that have the given heading, in their original order.
func flagsUnder(flags *pflag.FlagSet, h heading) *pflag.FlagSet {
	members := pflag.NewFlagSet(string(h), pflag.ContinueOnError)
	members.SortFlags = false
	flags.VisitAll(func(flag *pflag.Flag) {
		if headingOf(flag) == h {
			members.AddFlag(flag)
		}
	})
	return members
}

// hideFlags leaves flags out of the help. The flags are still accepted.
func hideFlags(cmd *cobra.Command, names ...string) {
	for _, name := range names {
		cmd.Flags().Lookup(name).Hidden = true
	}
}

// examples indents example command lines for the help, one a line.
func examples(lines ...string) string {
	return "  " + strings.Join(lines, "\n  ")
}

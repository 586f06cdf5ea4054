package main

import (
	"math"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"ncclbench/internal/base/exit"
	"ncclbench/internal/collective"
	"ncclbench/internal/format/text"
	"ncclbench/internal/plan"
	"ncclbench/internal/plan/roster"
	"ncclbench/internal/result"
	"ncclbench/internal/run/sweep"
	"ncclbench/internal/session"
)

const peerFormat = "nccl-tests"

// peerLongNames are nccl-tests' long flags that have an underscore.
var peerLongNames = map[string]bool{
	"agg_iters": true, "warmup_iters": true, "run_cycles": true, "parallel_init": true, "stream_null": true,
	"report_cputime": true, "report_timestamps": true, "output_file": true, "local_register": true, "cta_policy": true,
	"device_implementation": true, "device_cta_count": true, "per_iter_timing": true, "per_iter_skip": true,
}

// sweepFlags are the flags of a sweep, under any name.
type sweepFlags struct {
	jobFlags
	request      plan.Request
	options      sweep.Options
	peerJSON     string
	deviceKernel int
}

// plainMethod is the method with no flag given.
func plainMethod() result.Method {
	return result.Method{Warmups: 1, Checks: 1, Aggregate: 1, Cycles: 1, Threads: 1, GPUsPerThread: 1}
}

// add declares the flags, and hides from help those that apply to none of the collectives.
func (f *sweepFlags) add(cmd *cobra.Command, collectives []*collective.Collective, format string) {
	const many = 1_000_000
	r, m, flags := &f.request, &f.request.Method, cmd.Flags()
	*m = plainMethod()
	addSizeFlags(cmd, r)
	addDataFlags(cmd, r)
	flags.StringVarP(&r.Root, "root", "r", "", "the root's `rank`, or all (default 0)")
	flags.StringVar(&r.Counts, "counts", "", "one `weight` for each rank, as in 15,6,0")
	flags.StringVar(&r.Skew, "skew", "", "weights by a `rule`: linear, hot[:RANK] or zipf[:SEED]")
	flags.StringVar(&r.Matrix, "matrix", "", "`file` of the bytes that each rank (row) sends to each (column) in alltoallv")
	formats := slices.DeleteFunc(text.Formats(), func(name string) bool { return name == format })
	f.jobFlags.add(cmd, 1, append([]string{format}, formats...))
	flags.Var(rate.into(&m.MinBusBW), "min-busbw", "fail if a collective's largest size has less busbw")
	flags.StringVar(&r.Split, "split", "", "run groups side by side, by `rule`: node, rail, or as in \"MOD 8\"")
	flags.BoolVar(&m.Explain, "explain", false, "show the algorithm, protocol and channels that NCCL chose")
	flags.Var(period.into(&r.Duration), "duration", "soak: repeat the sweep for so long, and report drift")
	flags.Var(percent.into(&m.Precision), "precision", "sample until the median is this certain (default 2%)")
	flags.Var(seconds.into(&m.MaxSeconds), "max-time", "the most sampling for one row (default 3ms to 25ms, by their number)")

	flags.VarP(whole(1, math.MaxInt32).into(&m.Iterations), "iters", "n", "time one batch of so many iterations, in place of sampling")
	flags.VarP(whole(0, many).into(&m.Warmups), "warmup_iters", "w", "untimed calls of each case; checked calls count")
	flags.VarP(whole(0, many).into(&m.Checks), "check", "c", "untimed calls to check in each row, besides a timed batch; 0 checks nothing")
	flags.VarP(whole(1, many).into(&m.Aggregate), "agg_iters", "m", "operations launched together in each iteration")
	flags.VarP(whole(0, math.MaxInt32).into(&m.Cycles), "run_cycles", "N", "sweeps to run; 0 never stops")
	flags.VarP(whole(0, len(result.AcrossByFlag)-1).optional(&r.Average), "average", "a", "whose time: 0 rank 0, 1 mean, 2 fastest, 3 slowest")
	flags.VarP(whole(result.NonBlocking, result.UntimedBarrier).into(&m.Blocking), "blocking", "z", "after each operation: 1 wait and barrier, 2 wait, 3 wait and untimed barrier")
	flags.VarP(whole(0, many).into(&m.GraphLaunches), "cudagraph", "G", "capture a batch as a CUDA graph, and replay it so many times")
	flags.VarP(whole(result.Unregistered, result.Symmetric).into(&m.Registration), "local_register", "R", "register buffers: 1 locally, 2 as symmetric windows")
	flags.VarP(whole[int64](0, many).into(&m.Unalign), "unalign", "u", "start the buffers so many elements in")
	flags.VarP(whole(0, 3).optional(&m.CTAPolicy), "cta_policy", "x", "NCCL's CTA policy: 0 default, 1 efficiency, 2 zero")
	flags.VarP(zeroOrOne.into(&m.NullStream), "stream_null", "y", "use the null stream")
	flags.VarP(whole(1, roster.MaxThreads).into(&m.Threads), "nthreads", "t", "multiplies -g; every rank has a thread of its own")
	flags.VarP(zeroOrOne.into(&m.ParallelInit), "parallel_init", "p", "have each thread join the communicator itself")
	flags.VarP(zeroOrOne.into(&m.Tail), "per_iter_timing", "I", "add the tail latency of single operations")
	flags.VarP(whole(0, many).into(&m.TailSkip), "per_iter_skip", "K", "leave the first iterations out of -I")
	flags.VarP(zeroOrOne.into(&m.CPUTime), "report_cputime", "C", "add the CPU's time to queue an operation")
	flags.VarP(zeroOrOne.into(&m.Timestamps), "report_timestamps", "S", "add the time of day to each row")
	flags.VarP(zeroOrOne.into(&f.options.ReportMemory), "memory", "M", "report the memory used")
	flags.StringVarP(&f.peerJSON, "output_file", "J", "", "also write nccl-tests' JSON to this `file`")
	flags.IntVarP(&f.deviceKernel, "device_implementation", "D", 0, "")
	flags.IntP("device_cta_count", "V", 0, "")
	completeChoices(cmd, "skew", []string{string(collective.Linear), string(collective.Hot), string(collective.Zipf)})
	completeChoices(cmd, "split", []string{"node", "rail"})

	some := func(has func(*collective.Collective) bool) bool { return slices.ContainsFunc(collectives, has) }
	uneven := some(func(c *collective.Collective) bool { return c.Uneven })
	for name, applies := range map[string]bool{
		"op":     some(func(c *collective.Collective) bool { return c.Reduces }),
		"root":   some(func(c *collective.Collective) bool { return c.Rooted }),
		"counts": uneven, "skew": uneven, "matrix": slices.Contains(collectives, collective.AllToAllV),
		"device_implementation": false, "device_cta_count": false,
	} {
		flags.Lookup(name).Hidden = !applies
	}
}

func addSizeFlags(cmd *cobra.Command, r *plan.Request) {
	flags := cmd.Flags()
	flags.VarP(size.optional(&r.MinBytes), "minbytes", "b", "the first size, as in 8, 64K or 1.5G")
	flags.VarP(size.optional(&r.MaxBytes), "maxbytes", "e", "the last size")
	flags.VarP(whole[int64](1, math.MaxInt32).optional(&r.StepFactor), "stepfactor", "f", "multiply sizes by this")
	flags.VarP(size.optional(&r.StepBytes), "stepbytes", "i", "add this to sizes, in place of -f")
}

func addDataFlags(cmd *cobra.Command, r *plan.Request) {
	cmd.Flags().StringVarP(&r.Type, "datatype", "d", "", "the element `type`: int8, half, bfloat16, double, ... or all (default float)")
	cmd.Flags().StringVarP(&r.Op, "op", "o", "", "the `reduction`: sum, prod, max, min, avg, mulsum or all (default sum)")
}

// run sweeps the collectives of f.request.
func (f *sweepFlags) run(cmd *cobra.Command, command string) error {
	if f.deviceKernel != 0 || cmd.Flags().Changed("device_cta_count") {
		return exit.Usagef("-D above 0 and -V select nccl-tests' own sample kernels, which ncclbench does not have; leave them out")
	}
	r := f.request
	r.Backend, r.BothPlacements, r.Method.GPUsPerThread = f.Backend, r.AsNCCLTests || f.format == peerFormat || f.peerJSON != "", f.gpus
	if f.Threads = r.Method.Threads * f.gpus; f.Threads > roster.MaxThreads {
		return exit.Usagef("-t times -g is %d, above the limit of %d ranks in a process", f.Threads, roster.MaxThreads)
	}
	if r.Method.Explain && f.format == peerFormat && f.Save == "" {
		return exit.Usagef("the nccl-tests layout has no column for --explain; add --format table, or --save")
	}
	stdout, err := f.start(cmd, command)
	if err != nil {
		return err
	}
	p, err := r.Resolve(os.Getenv)
	if err != nil {
		return err
	}
	f.Plan, f.AsNCCLTests, f.NullStream, f.Views = []any{p, f.options.ReportMemory}, r.AsNCCLTests, r.Method.NullStream, []result.View{text.New(f.format, stdout)}
	if f.peerJSON != "" {
		f.Views, f.Outputs = append(f.Views, text.NCCLTestsJSONFile(f.peerJSON)), []string{f.peerJSON}
	}
	return session.Run(f.Options, func(rank *session.Rank) error { return sweep.Run(rank, p, f.options) })
}

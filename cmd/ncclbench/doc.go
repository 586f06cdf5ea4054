// Command ncclbench benchmarks and checks NCCL collectives.
//
// This package declares the commands, their flags and their help. It measures and judges
// nothing itself: each command turns its flags into options for a package under internal/.
//
// There are three kinds of command:
//
//   - A sweep measures collectives over a range of sizes. Each collective has a command of its
//     own, and "run" sweeps several collectives. They all share sweepFlags.
//   - smoke, diagnose and tune measure too, but they answer a question. The answer is called a
//     verdict. These commands and the sweeps share jobFlags.
//   - compare and report read saved results. They need no GPU and no MPI.
//
// The binary may also be started under the name of an nccl-tests program, such as
// all_reduce_perf. It then has no commands, and sweeps that one collective with the defaults of
// nccl-tests.
//
// A flag's value is checked as it is read (values.go). A command with many flags lists them under
// headings in its help (help.go).
package main

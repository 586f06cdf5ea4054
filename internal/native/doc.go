// Package native loads C libraries at run time and calls them without cgo, so that one binary
// runs with any MPI, CUDA driver and NCCL. It is the only package that uses purego.
//
// A Search finds and loads a Library. There are two ways to call a library's function:
//
//   - Func.Call calls it at once. This suits set-up, where speed does not matter.
//   - Prepare works out the arguments ahead of time, and returns a Call. This suits timed code.
//
// A Program is the list of Calls that make up one operation. A Loop repeats a Program from a few
// lines of assembly, without returning to Go between the calls. Each repeat has a shift: a number
// of bytes that is added to every buffer address, so that the repeats can use different memory.
//
// An Address points to memory that Go does not manage, on the host or on a GPU.
//
// The package also sets up the process for the C libraries: their environment variables, their
// standard output, and the stack size and scheduling policy of threads.
package native

// Package format has no code. The packages beneath it read and write results and verdicts:
//
//   - text writes tables, CSV, Markdown and the other text formats.
//   - html writes pages with charts.
//   - nccltests reads and writes the output of nccl-tests.
//   - load opens saved files, and recognises the format of each.
//
// These packages do not measure, and cannot reach a native library. So saved results can be
// shown on a machine that has no GPU and no MPI.
package format

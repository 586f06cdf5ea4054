// Package nccltests is the dialect of NVIDIA's nccl-tests: it writes results in
// that tool's text and JSON layouts, for the scripts that scrape them, and reads
// its logs back as results.
package nccltests

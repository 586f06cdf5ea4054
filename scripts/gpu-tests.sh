#!/usr/bin/env bash
# Runs the GPU tests from the bundle that `make gpu-tests` builds. It needs one
# GPU, NCCL, Open MPI, MPS and a C compiler. The tests across hosts also need root and
# iproute2. NCCLBENCH_NCCL_LIB chooses another NCCL.
#
#   run.sh [PATTERN]    run only the launch tests whose names match TestGPU followed by PATTERN
set -uo pipefail

cd "$(dirname "$0")"
export NCCLBENCH_TEST_GPU=1 NCCLBENCH_TEST_BINARY=$PWD/ncclbench
pattern="^TestGPU(${1:-})"
status=0
./kernels.test -test.v || status=1
# Tests that stop or kill ranks must not run under MPS, and most others need it. So the tests run
# twice, and each test skips the run in which it does not belong.
./launches.test -test.v -test.run "$pattern" || status=1
./with-mps.sh ./launches.test -test.v -test.run "$pattern" || status=1
exit $status

#!/usr/bin/env bash
# Runs the launcher tests under Open MPI 5 and MPICH 5 from conda-forge, and under
# srun on a one-node Slurm from Debian. Needs root and micromamba.
set -euo pipefail

for mpi in openmpi mpich; do
  [[ -x build/$mpi-5/bin/mpirun ]] ||
    micromamba create -qy -p "$PWD/build/$mpi-5" -c conda-forge "$mpi=5"
done
tests='Constants|EveryCollective|LostRanks|RefusalsUnderALauncher|LaunchersOwnLibrary'
NCCLBENCH_TEST_OPENMPI=$PWD/build/openmpi-5/bin/mpirun \
  NCCLBENCH_TEST_MPICH=$PWD/build/mpich-5/bin/mpirun \
  go test -count=1 -v ./internal/mpi ./test -run "$tests" -skip GPU

if ! command -v slurmd >/dev/null; then
  DEBIAN_FRONTEND=noninteractive apt-get install -qy --no-install-recommends \
    slurmctld slurmd slurm-client munge libpmix-dev
fi
scripts/with-slurm.sh go test -count=1 -v ./test -run Slurm

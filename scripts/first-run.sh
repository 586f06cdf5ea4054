#!/usr/bin/env bash
# Runs a two-rank allreduce on the GPUs of this machine, or in host memory if it has none.
#
#   first-run.sh NCCLBENCH
set -euo pipefail

gpus=$(nvidia-smi -L 2>/dev/null | grep -c '^GPU' || true)
case $gpus in
0)
  flags=(--backend mpi)
  echo "No GPU here: running on the mpi backend, in host memory."
  ;;
1)
  flags=(--share-gpu -e 128M)
  echo "One GPU here: running on NCCL, with both ranks sharing it."
  ;;
*)
  flags=()
  echo "$gpus GPUs here: running on NCCL, on the first two."
  ;;
esac

launch=(mpirun -np 2)
if mpirun --version | grep -qE 'Open MPI|OpenRTE'; then
  launch+=(--oversubscribe --bind-to none)
  ((EUID != 0)) || launch+=(--allow-run-as-root)
fi
echo "${launch[*]} $1 allreduce ${flags[*]}"
exec "${launch[@]}" "$1" allreduce "${flags[@]}"

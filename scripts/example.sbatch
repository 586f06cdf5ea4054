#!/usr/bin/env bash
# One rank for each GPU. Flags after the script's name go to ncclbench:
#
#   sbatch --nodes 4 --ntasks-per-node 8 --gpus-per-node 8 example.sbatch -e 8G
#
#SBATCH --job-name ncclbench
#SBATCH --time 10
set -euo pipefail

# Open MPI needs pmix. MPICH, and libraries based on MPICH, need pmi2.
srun --mpi=pmix --kill-on-bad-exit ncclbench allreduce \
  --expect-ranks "$SLURM_NTASKS" --expect-nodes "$SLURM_JOB_NUM_NODES" --save results/ "$@"

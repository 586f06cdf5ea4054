#!/usr/bin/env bash
# One rank for each GPU, with no MPI. Run this on every node, each with its own INDEX from 0.
# FIRST_NODE is the node with index 0, which saves the result. Further flags go to ncclbench.
#
#   torchrun.sh NODES INDEX FIRST_NODE [FLAG...]
#
#   PER_NODE=gpu   the processes on each node; by default, one for each GPU
#   PORT=29500     torchrun's own port
set -euo pipefail

nodes=$1 index=$2 first_node=$3
shift 3

# torchrun exits with 1 after any failure. The result has ncclbench's own exit code.
exec torchrun --nnodes "$nodes" --node-rank "$index" --nproc-per-node "${PER_NODE:-gpu}" \
  --master-addr "$first_node" --master-port "${PORT:-29500}" --max-restarts 0 \
  --no-python ncclbench allreduce --expect-nodes "$nodes" --save results/ "$@"

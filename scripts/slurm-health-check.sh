#!/usr/bin/env bash
# Tests this node by itself, and drains it if the verdict is bad. Flags go to `ncclbench smoke`.
# Draining needs the rights of a Slurm administrator.
#
#   srun --nodes 4 --ntasks-per-node 1 --gpus-per-node 8 slurm-health-check.sh --expect-gpus 8
#
# The script exits with ncclbench's code. So do not use it as a Prolog or an Epilog, where Slurm
# drains the node after any failure.
set -uo pipefail

node=${SLURMD_NODENAME:-$(hostname -s)}
output=$(ncclbench smoke --alone "$@" 2>&1)
status=$?
echo "$output"

if ((status == 1)); then
  reason=$(grep -m 1 '^ncclbench: ' <<<"$output" | cut -c 1-200)
  scontrol update NodeName="$node" State=DRAIN Reason="${reason:-ncclbench: bad verdict}"
elif ((status != 0)); then
  # A missing library or a bad flag fails on every node, and must not drain the whole cluster.
  echo "$node has no verdict (exit code $status), so it is not drained" >&2
fi
exit "$status"

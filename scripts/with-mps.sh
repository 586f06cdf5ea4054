#!/usr/bin/env bash
# Runs a command under a private MPS daemon, which lets processes use one GPU at
# the same time. Never kill or stop a process that runs under it.
#
#   with-mps.sh COMMAND [ARG...]
set -euo pipefail

folder=$(mktemp -d)
export CUDA_MPS_PIPE_DIRECTORY=$folder CUDA_MPS_LOG_DIRECTORY=$folder
nvidia-cuda-mps-control -d
trap 'echo quit | nvidia-cuda-mps-control; rm -rf "$folder"' EXIT
"$@"

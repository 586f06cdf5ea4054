#!/usr/bin/env bash
# Runs a command with a private one-node Slurm cluster, in a network namespace that
# has only loopback. Needs root, and Debian's slurmctld, slurmd, slurm-client and munge.
#
#   with-slurm.sh COMMAND [ARG...]
set -euo pipefail

[[ $1 == --inside ]] || exec unshare --net --uts "$0" --inside "$@"
shift
hostname localhost
ip link set lo up
# Slurm resolves names to IPv4 only if the machine has an IPv4 address other than 127.0.0.1.
ip address add 127.0.0.2/8 dev lo

folder=$(mktemp -d)
chmod 755 "$folder"
daemons=()
trap 'kill "${daemons[@]}"; wait; rm -rf "$folder"' EXIT
export SLURM_CONF=$folder/slurm.conf
cat >"$SLURM_CONF" <<CONF
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
AuthInfo=socket=$folder/munge.socket
StateSaveLocation=$folder
SlurmdSpoolDir=$folder/spool
SlurmctldPidFile=$folder/slurmctld.pid
SlurmdPidFile=$folder/slurmd.pid
ProctrackType=proctrack/pgid
TaskPlugin=task/none
MpiDefault=none
SlurmdParameters=config_overrides
NodeName=localhost NodeAddr=127.0.0.1 CPUs=8
PartitionName=all Nodes=localhost Default=YES
CONF

start() {
  "$@" >>"$folder/log" 2>&1 &
  daemons+=($!)
}
# await COMMAND... retries the command for 20 seconds. If it never succeeds, the script fails.
await() {
  for _ in $(seq 100); do
    "$@" 2>/dev/null && return
    sleep 0.2
  done
  cat "$folder/log" >&2
  exit 1
}
idle() { [[ $(sinfo --noheader --format %T) == idle ]]; }

(umask 077 && head -c 128 /dev/urandom >"$folder/munge.key")
start munged --foreground --force --socket "$folder/munge.socket" --key-file "$folder/munge.key" \
  --pid-file "$folder/munge.pid" --seed-file "$folder/munge.seed"
await test -S "$folder/munge.socket"
start slurmctld -D
start slurmd -D
await idle
"$@"

#!/usr/bin/env bash
# Runs an Open MPI job on N pretend hosts: network namespaces named host1 to hostN,
# on a private bridge. NCCL treats each one as a node. Needs root and iproute2.
#
#   SLOW="2 5" hosts.sh 6 ncclbench diagnose --backend mpi
#
#   MBITS=400   the rate of each host's link, in Mbit/s
#   SLOW=""     the numbers of the hosts that get half that rate
#   SLOTS=1     the ranks on each host
#   LEAVES=""   the leaf switch of each host, as in "1 2 1 2"; by default there are no leaves
#   UPLINK=100  the rate of each leaf's link to the others, in Mbit/s
set -euo pipefail

case $1 in
--possible) # succeeds if this machine can make the hosts
  exec unshare --net --mount --uts sh -c '
    ip link add one type veth peer name two &&
    ip link add hub type bridge &&
    tc qdisc add dev one root tbf rate 1mbit burst 8kb latency 1ms'
  ;;
--as-ssh) # how mpirun reaches a host
  host=$2
  shift 2
  exec ip netns exec "$host" unshare --uts sh -c "hostname $host && $*"
  ;;
--inside)
  shift
  ;;
*)
  # The job gets its own network and its own /run, so everything made below ends with the job.
  exec unshare --net --mount "$0" --inside "$@"
  ;;
esac

count=$1
shift
mount -t tmpfs none /run
ip link set lo up
ip link add switch up type bridge
ip address add 192.0.2.254/24 dev switch

read -ra leaves <<<"${LEAVES:-}"
for leaf in $(printf '%s\n' "${leaves[@]}" | sort -u); do
  ip link add "leaf$leaf" up type bridge
  ip link add "up$leaf" master "leaf$leaf" up type veth peer name "down$leaf"
  ip link set "down$leaf" master switch up
  for port in "up$leaf" "down$leaf"; do
    tc qdisc add dev "$port" root tbf rate "${UPLINK:-100}mbit" burst 128kb latency 50ms
  done
done

for n in $(seq "$count"); do
  bridge=switch
  [[ -z ${leaves[n - 1]:-} ]] || bridge=leaf${leaves[n - 1]}
  rate=${MBITS:-400}
  [[ " ${SLOW:-} " != *" $n "* ]] || rate=$((rate / 2))
  ip netns add "host$n"
  ip link add "to$n" master "$bridge" up type veth peer name eth0 netns "host$n"
  printf '%s\n' "address add 192.0.2.$n/24 dev eth0" "link set eth0 up" "link set lo up" |
    ip -n "host$n" -batch -
  tc -n "host$n" qdisc add dev eth0 root tbf rate "${rate}mbit" burst 128kb latency 50ms
done

unset OMPI_MCA_oob_tcp_if_include
export OMPI_MCA_plm=rsh
export OMPI_MCA_plm_rsh_agent="$(realpath "$0") --as-ssh"
export OMPI_MCA_plm_rsh_no_tree_spawn=1
export OMPI_MCA_if_base_do_not_resolve=1
export OMPI_MCA_rtc=^hwloc
export OMPI_MCA_pml=ob1
export OMPI_MCA_btl=self,tcp
export OMPI_MCA_mpi_yield_when_idle=1
export NCCL_SOCKET_IFNAME=eth0
export NCCL_IB_DISABLE=1
exec "${MPIRUN:-mpirun}" --allow-run-as-root --bind-to none \
  --host "$(seq -s , -f "host%g:${SLOTS:-1}" "$count")" -n $((count * ${SLOTS:-1})) "$@"

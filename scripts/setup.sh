#!/usr/bin/env bash
# Installs the missing packages for `make run`, `make test` or an emulated arm64. It uses the
# system's package manager.
#
#   setup.sh run|test|arm64
set -euo pipefail

has() { command -v "$1" >/dev/null; }

if has apt-get; then
  install=(env DEBIAN_FRONTEND=noninteractive
    sh -c 'apt-get update -q && apt-get install -qy --no-install-recommends "$@"' sh)
  to_run=(mpirun:openmpi-bin)
  to_test=(
    mpirun.openmpi:openmpi-bin
    mpirun.mpich:mpich
    cc:gcc
    tc:iproute2
    '/usr/lib/*/openmpi/include/mpi.h:libopenmpi-dev'
    '/usr/include/*/mpich/mpi.h:libmpich-dev'
    /usr/include/stdio.h:libc6-dev
  )
  to_emulate=(qemu-aarch64:qemu-user /usr/aarch64-linux-gnu/lib/libc.so.6:libc6-arm64-cross)
elif has dnf; then
  install=(dnf install -y)
  to_run=(mpirun:openmpi)
  to_test=(mpirun:openmpi cc:gcc)
elif has zypper; then
  install=(zypper --non-interactive install)
  to_run=(mpirun:openmpi4)
  to_test=(mpirun:openmpi4 cc:gcc)
elif has pacman; then
  install=(pacman -S --noconfirm --needed)
  to_run=(mpirun:openmpi)
  to_test=(mpirun:openmpi cc:gcc)
else
  if ! has mpirun; then
    echo "No mpirun, and no package manager that this script knows. Install Open MPI." >&2
    exit 1
  fi
  exit 0
fi

# Each need is a program or a file, then a colon, then the package that provides it.
case $1 in
  run) needs=("${to_run[@]}") ;;
  test) needs=("${to_test[@]}") ;;
  arm64) needs=("${to_emulate[@]}") ;;
esac
missing=()
for need in "${needs[@]}"; do
  wanted=${need%:*}
  has "$wanted" && continue
  [[ $wanted == /* ]] && compgen -G "$wanted" >/dev/null && continue
  missing+=("${need#*:}")
done
((${#missing[@]})) || exit 0

echo "Installing from the system's package manager: ${missing[*]}"
((EUID == 0)) || install=(sudo "${install[@]}")
"${install[@]}" "${missing[@]}" >/dev/null

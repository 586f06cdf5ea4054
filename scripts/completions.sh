#!/usr/bin/env bash
# Writes the shell completions under a prefix, where each shell looks for them.
#
#   completions.sh NCCLBENCH PREFIX
set -euo pipefail

# Each target is a shell and the path of its file.
targets=(
  bash:bash-completion/completions/ncclbench
  zsh:zsh/site-functions/_ncclbench
  fish:fish/vendor_completions.d/ncclbench.fish
)
for target in "${targets[@]}"; do
  file=$2/share/${target#*:}
  mkdir -p "$(dirname "$file")"
  "$1" completion "${target%:*}" >"$file"
done

#!/usr/bin/env bash
# Writes the shell completions under a prefix, where each shell looks for them.
#
#   completions.sh NCCLBENCH PREFIX
set -euo pipefail

for target in bash:bash-completion/completions/ncclbench zsh:zsh/site-functions/_ncclbench fish:fish/vendor_completions.d/ncclbench.fish; do
  file=$2/share/${target#*:}
  mkdir -p "$(dirname "$file")"
  "$1" completion "${target%:*}" >"$file"
done

#!/usr/bin/env bash
# Builds an archive for each architecture in dist/, with checksums. It needs bin/ncclbench, built
# for this machine.
set -euo pipefail

version=$(bin/ncclbench --version | awk '{print $NF}')
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT

# Both archives share these files. The links are relative, because they are beside the binary.
install -D bin/ncclbench "$stage/common/bin/ncclbench"
"$stage/common/bin/ncclbench" links "$stage/common/bin" >/dev/null
scripts/completions.sh bin/ncclbench "$stage/common"
cp -r README.md docs "$stage/common"

rm -rf dist
mkdir dist
for arch in amd64 arm64; do
  name=ncclbench-$version-linux-$arch
  cp -a "$stage/common" "$stage/$name"
  CGO_ENABLED=0 GOOS=linux GOARCH=$arch go build -trimpath \
    -ldflags "-s -X ncclbench/internal/base/version.release=$version" \
    -o "$stage/$name/bin/ncclbench" ./cmd/ncclbench
  tar -C "$stage" --owner=0 --group=0 -czf "dist/$name.tar.gz" "$name"
done
cd dist
sha256sum ./*.tar.gz | tee SHA256SUMS

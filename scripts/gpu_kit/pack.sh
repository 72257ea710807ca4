#!/usr/bin/env bash
# Writes gpu-kit/: the source, and all that builds it but PyTorch, a compiler and the CUDA Toolkit.
set -euo pipefail
cd "$(dirname "$0")/../.."

MOST_BYTES=$((60 << 20))

stage=$(mktemp -d)
trap 'rm -r "$stage"' EXIT
mkdir -p gpu-kit "$stage"/{source,prefix/bin,prefix/share}
git ls-files -z --cached --others --exclude-standard | tar c --null -T - | tar x -C "$stage/source"

# Debian's packages of the libraries, both their headers and their binaries.
packages=$(dpkg-query -W -f='${db:Status-Abbrev}${Package}\n' 'libboost1.*-dev' 'libboost-atomic1*' \
  'libboost-filesystem1*' 'libboost-program-options1*' 'libboost-system1*' 'libfmt*' \
  nlohmann-json3-dev librapidcheck-dev libgtest-dev libgmock-dev 'libsqlite3-*' 'libsqlitecpp*' |
  sed -n 's/^ii //p')
# shellcheck disable=SC2086
dpkg -L $packages | sed -nE 's,^/usr/((include|lib|share/cmake)/.*),\1,p' |
  tar c -C /usr --no-recursion -T - | tar x -C "$stage/prefix"

# Their builds on PyPI need no other library.
cmake=$(deps/kit/bin/python -c 'import cmake; print(cmake.CMAKE_DATA)')
cp "$cmake/bin/cmake" deps/kit/bin/ninja "$stage/prefix/bin"
cp -r "$cmake"/share/cmake-* "$stage/prefix/share"
rm -r "$stage"/prefix/share/cmake-*/Help

tar czf gpu-kit/kit.tar.gz -C "$stage" source prefix
cp scripts/gpu_kit/run.sh gpu-kit/run
bytes=$(stat -c %s gpu-kit/kit.tar.gz)
echo "gpu-kit: $((bytes >> 20)) MiB. Copy the folder to the machine with the GPU, and start gpu-kit/run there."
((bytes < MOST_BYTES))

#!/usr/bin/env bash
# Checks formatting and types, and runs the static analysers. Needs a configured build/.
set -euo pipefail
cd "$(dirname "$0")/.."

sources() { git ls-files -z --cached --others --exclude-standard "$@"; }

sources '*.cpp' '*.h' '*.cu' | xargs -0 clang-format --dry-run --Werror
deps/lint/bin/ruff check .
deps/lint/bin/ruff format --check .
deps/lint/bin/mypy --python-executable deps/test/bin/python &
mypy=$!

# Most of clang-tidy's time goes to the libraries' headers, so it reads each target as one file.
cmake -S . -B build-lint -G Ninja --log-level=WARNING -DSTRIDEFUZZ_PYTHON="$(cat build/interpreter)" \
  -DSTRIDEFUZZ_CUDA=OFF -DCMAKE_UNITY_BUILD=ON -DCMAKE_UNITY_BUILD_BATCH_SIZE=0 >/dev/null
find build-lint -name 'unity_*_cxx.cxx' -print0 |
  xargs -0 -n 1 -P "$(nproc)" clang-tidy -p build-lint --quiet 2>&1 |
  { grep -v 'warnings\? generated' || true; }
wait "$mypy"
echo "lint: clean"

#!/usr/bin/env bash
# Checks formatting and types, and runs the static analysers. Needs a configured build/.
set -euo pipefail
cd "$(dirname "$0")/.."

sources() { git ls-files -z --cached --others --exclude-standard "$@"; }

sources '*.cpp' '*.h' '*.cu' | xargs -0 clang-format --dry-run --Werror
deps/lint/bin/ruff check .
deps/lint/bin/ruff format --check .
deps/lint/bin/mypy --python-executable "$(cat build/interpreter)"
sources '*.cpp' | xargs -0 -n 1 -P "$(nproc)" clang-tidy -p build --quiet 2>&1 |
  { grep -v 'warnings\? generated' || true; }
echo "lint: clean"

#!/usr/bin/env bash
# Runs both libFuzzer targets for $1 seconds each. Their corpora stay in out/libfuzzer.
set -euo pipefail
cd "$(dirname "$0")/.."
seconds=$1
out=out/libfuzzer
mkdir -p "$out"/{parser,native,crashes}

# LibTorch is not instrumented. It shares vectors with our code, and keeps its registries for ever.
export ASAN_OPTIONS=detect_container_overflow=0:detect_leaks=0:${ASAN_OPTIONS:-}

build-libfuzzer/fuzz-parser -max_total_time="$seconds" -artifact_prefix="$out/parser-" \
  -verbosity=0 -print_funcs=0 -print_final_stats=1 "$out/parser" corpus

# LibTorch has bugs of its own, so this target goes on after one.
build-libfuzzer/fuzz-native -max_total_time="$seconds" -artifact_prefix="$out/crashes/" \
  -fork=1 -ignore_crashes=1 -len_control=0 -max_len=1024 -rss_limit_mb=4096 \
  "$out/native" 2>&1 | grep -v NEW_FUNC ||
  compgen -G "$out/crashes/*" >/dev/null

if compgen -G "$out/crashes/*" >/dev/null; then
  echo "To turn the crash inputs into programs and repros:"
  echo "  build/stridefuzz run --pipeline native --bytes $out/crashes/* --out $out/triaged"
fi

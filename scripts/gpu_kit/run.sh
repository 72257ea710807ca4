#!/usr/bin/env bash
# Checks stridefuzz on this machine's GPU, with no network. docs/cuda.md says more.
#
# usage: run [STEP...]     The steps are: build tests benchmark watch replay sanitizer campaign.
#   PYTHON   the interpreter with PyTorch (python3)
#   RESULTS  the folder for the results (gpu-results)
#   WORK     the folder that the kit is unpacked in (/tmp/stridefuzz-kit)
#   DEVICE   cuda, or cpu to try the kit where there is no GPU (cuda)
#   LIMIT    the seconds that all steps together may take; the campaign gets what is left (570)
set -uo pipefail

kit=$(dirname "$(realpath "$0")")
python=$(command -v "${PYTHON:-python3}") || { echo "run: there is no ${PYTHON:-python3}" >&2; exit 2; }
python=$(realpath --no-symlinks "$python")
results=$(realpath -m "${RESULTS:-gpu-results}")
work=$(realpath -m "${WORK:-/tmp/stridefuzz-kit}")
device=${DEVICE:-cuda}
limit=${LIMIT:-570}
all_steps=(build tests benchmark watch replay sanitizer campaign)

NEEDS_GPU=77
SECONDS_TO_CONCLUDE=40 # A campaign finishes what it has begun.

# A step that is named alone has all the time. Among others, one that hangs must not take theirs.
limited() {
  local most=$((${#steps[@]} == 1 ? limit : limit / 5))
  [[ $step == campaign ]] && most=$((limit - began))
  timeout --kill-after 10 $((most - SECONDS + began > 1 ? most - SECONDS + began : 1)) "$@"
}

# Exit codes 1 and 4 tell of PyTorch, and are results. The log has them.
stridefuzz() {
  limited env STRIDEFUZZ_PYTHON="$python" "$work/wheels/stridefuzz/libexec/stridefuzz" "$1" --device "$device" "${@:2}"
  local code=$?
  echo "stridefuzz $1: exit code $code"
  ((code == 4)) && is_inconclusive=1
  return $((code == 1 || code == 4 ? 0 : code))
}

# A test that finds no GPU is skipped, which here is a failure.
kernel_tests() {
  limited "$@" "$work/kernel-tests" --gtest_filter="Kernels.*/$device" | tee "$work/tests.txt" &&
    grep -q '^\[ *OK \]' "$work/tests.txt" && ! grep -q SKIPPED "$work/tests.txt"
}

step_build() {
  local torch
  torch=$("$python" -c 'import importlib.util as x; print(x.find_spec("torch").submodule_search_locations[0])') &&
    tar xzf "$kit/kit.tar.gz" -C "$work" && cd "$work" &&
    "$python" -m zipfile -e wheels/*.whl wheels && chmod +x wheels/stridefuzz/libexec/stridefuzz &&
    mkdir -p wheels/stridefuzz/libexec/site-packages && cp -r wheels/cloudpickle "$_" &&
    printf '%s\n' tests/unit/kernels_test.cpp bench/kernels_main.cpp eager/{dispatch,libtorch,tensors}.cpp |
    limited xargs -P "$(nproc)" -n 1 c++ -std=c++20 -w -I. -I"$torch/include" -c || return
  local rest=(dispatch.o libtorch.o tensors.o "-Wl,--start-group" lib/* "-Wl,--end-group" -L"$torch/lib"
    -ltorch_cpu -lc10 "-Wl,-rpath,$torch/lib:$work/lib" -ldl -lrt -pthread)
  c++ -o kernel-tests kernels_test.o "${rest[@]}" && c++ -o bench-kernels kernels_main.o "${rest[@]}" &&
    stridefuzz doctor
}

step_tests() { kernel_tests; }

step_benchmark() { limited "$work/bench-kernels"; }

step_watch() {
  stridefuzz watch --out "$results/watch" -- "$python" "$work/scripts/gpu_kit/train.py" "$device"
}

step_replay() {
  stridefuzz replay "$work"/corpus/*.sfz --pipeline fake || return
  [[ $device != cuda ]] || stridefuzz replay "$work/corpus/simulated" --junit "$results/replay.xml"
}

step_sanitizer() {
  [[ $device == cuda ]] || return $NEEDS_GPU
  kernel_tests compute-sanitizer --tool memcheck --error-exitcode 1 --kernel-name kns=stridefuzz &&
    kernel_tests compute-sanitizer --tool racecheck --error-exitcode 1 --kernel-name kns=stridefuzz
}

step_campaign() {
  local left=$((limit - SECONDS - SECONDS_TO_CONCLUDE))
  stridefuzz run --time "$((left > 1 ? left : 1))s" --out "$results/campaign"
}

steps=("${@:-${all_steps[@]}}")
for step in "${steps[@]}"; do
  [[ " ${all_steps[*]} " == *" $step "* ]] || { echo "run: the steps are ${all_steps[*]}" >&2; exit 2; }
done
mkdir -p "$work" "$results" || exit 2
failed=0
for step in "${steps[@]}"; do
  began=$SECONDS is_inconclusive=0
  "step_$step" >"$results/$step.log" 2>&1
  case $?,$is_inconclusive in
    0,0) outcome=done ;;
    0,1) outcome="inconclusive: see $step.log" ;;
    "$NEEDS_GPU",*) outcome="not run: it needs a GPU" ;;
    124,* | 137,*) outcome="out of time: name it alone to give it more" failed=1 ;;
    *) outcome="failed: see $step.log" failed=1 ;;
  esac
  printf '%-10s %-5s %4d s  %s\n' "$step" "$device" $((SECONDS - began)) "$outcome" | tee -a "$results/steps.txt"
  [[ $step == build && $outcome != done ]] && break
done
exit $failed

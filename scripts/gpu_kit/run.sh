#!/usr/bin/env bash
# Builds stridefuzz and checks it on this machine's GPU, with no network. docs/cuda.md says more.
#
# usage: run [STEP...]     The steps are: build tests sanitizer benchmark replay campaign.
#   PYTHON   the interpreter with PyTorch (python3)
#   RESULTS  the folder for the results (gpu-results)
#   WORK     the folder for the build (/tmp/stridefuzz-kit)
#   DEVICE   cuda, or cuda-mock to try the kit where there is no GPU (cuda)
#   TIME     that of the campaign (8m)
set -uo pipefail

kit=$(dirname "$(realpath "$0")")
python=$(command -v "${PYTHON:-python3}") || { echo "run: there is no ${PYTHON:-python3}" >&2; exit 2; }
python=$(realpath --no-symlinks "$python")
results=$(realpath -m "${RESULTS:-gpu-results}")
work=$(realpath -m "${WORK:-/tmp/stridefuzz-kit}")
device=${DEVICE:-cuda}
build=$work/build
all_steps=(build tests sanitizer benchmark replay campaign)

SECONDS_FOR_STEP=570
NEEDS_GPU=77

limited() { timeout --kill-after 10 $((SECONDS_FOR_STEP - SECONDS > 1 ? SECONDS_FOR_STEP - SECONDS : 1)) "$@"; }

# Exit code 1 means findings in PyTorch, which are results and no failure.
stridefuzz() {
  limited "$build/stridefuzz" "$@" --device "$device"
  local code=$?
  return $((code == 1 ? 0 : code))
}

# A test that finds no GPU is skipped, which here is a failure.
kernel_tests() {
  [[ $device == cuda ]] || return $NEEDS_GPU
  limited "$@" "$build/unit-tests" --gtest_filter='Kernels.*/cuda' | tee "$work/tests.txt" &&
    grep -q '^\[ *OK \]' "$work/tests.txt" && ! grep -q SKIPPED "$work/tests.txt"
}

# If it runs out of time, it goes on from there the next time.
step_build() {
  if ! cmp -s "$kit/kit.tar.gz" "$work/kit.tar.gz"; then
    rm -rf "$work/source" "$work/prefix" "$build" && tar xzf "$kit/kit.tar.gz" -C "$work" &&
      cp "$kit/kit.tar.gz" "$work" || return
  fi
  local gpus=native
  [[ $device == cuda ]] || gpus=90
  PATH=$work/prefix/bin:$PATH
  limited cmake -S "$work/source" -B "$build" -G Ninja -DSTRIDEFUZZ_PYTHON="$python" \
    -DCMAKE_PREFIX_PATH="$work/prefix" -DCMAKE_CUDA_ARCHITECTURES=$gpus -DCMAKE_UNITY_BUILD=ON \
    -DCMAKE_UNITY_BUILD_BATCH_SIZE=0 &&
    limited cmake --build "$build" --parallel "$(nproc)" --target all unit-tests bench-kernels &&
    stridefuzz doctor
}

step_tests() {
  limited "$build/stridefuzz" replay "$work"/source/corpus/*.sfz --device "$device" --pipeline fake
  (($? <= 1)) && kernel_tests
}

step_sanitizer() {
  kernel_tests compute-sanitizer --tool memcheck --error-exitcode 1 --kernel-name kns=stridefuzz &&
    kernel_tests compute-sanitizer --tool racecheck --error-exitcode 1 --kernel-name kns=stridefuzz
}

step_benchmark() {
  [[ $device == cuda ]] || return $NEEDS_GPU
  limited "$build/bench-kernels"
}

step_replay() { stridefuzz replay "$work/source/corpus/simulated" --junit "$results/replay.xml"; }

step_campaign() { stridefuzz run --time "${TIME:-8m}" --out "$results/campaign"; }

steps=("${@:-${all_steps[@]}}")
for step in "${steps[@]}"; do
  [[ " ${all_steps[*]} " == *" $step "* ]] || { echo "run: the steps are ${all_steps[*]}" >&2; exit 2; }
done
mkdir -p "$work" "$results" || exit 2
failed=0
for step in "${steps[@]}"; do
  SECONDS=0
  "step_$step" >"$results/$step.log" 2>&1
  case $? in
    0) outcome=done ;;
    "$NEEDS_GPU") outcome="not run: it needs a GPU" ;;
    124 | 137) outcome="out of time" failed=1 ;;
    *) outcome="failed: see $step.log" failed=1 ;;
  esac
  printf '%-10s %-10s %4d s  %s\n' "$step" "$device" $SECONDS "$outcome" | tee -a "$results/steps.txt"
  [[ $step == build && $outcome != done ]] && break
done
exit $failed

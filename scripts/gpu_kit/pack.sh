#!/usr/bin/env bash
# Writes gpu-kit/ from build/ and dist/: the wheel, the CUDA tests, and the script that runs them.
set -euo pipefail
cd "$(dirname "$0")/../.."

MOST_BYTES=$((60 << 20))

stage=$(mktemp -d)
trap 'rm -r "$stage"' EXIT
mkdir "$stage"/{lib,wheels}
cp dist/*.whl "$stage/wheels"
cp -r build/site-packages/cloudpickle "$stage/wheels"

# The tests and the benchmark compare with ATen, whose ABI is that of the other machine's PyTorch.
# So the few files that include it go as source, and all the rest is compiled here.
git ls-files -z 'program/*.h' 'generators/*.h' 'kernels/*.h' 'tracer/*.h' 'laws/*.h' eager \
  tests/unit/support.h tests/unit/kernels_test.cpp bench/kernels_main.cpp scripts/gpu_kit/train.py \
  'corpus/*.sfz' ':!corpus/causes' ':!corpus/witnesses' | tar c --null -T - | tar x -C "$stage"
for library in stridefuzz-program generators build-info kernels; do cp "build/lib$library.a" "$stage/lib"; done
for library in gtest gtest_main rapidcheck; do cp "$(c++ -print-file-name=lib$library.a)" "$stage/lib"; done
cp "$(c++ -print-file-name=libfmt.so)" "$stage/lib/$(objdump -p "$(c++ -print-file-name=libfmt.so)" | awk '/SONAME/ { print $2 }')"
cp -r /usr/include/{gtest,rapidcheck,rapidcheck.h} "$stage"
if [[ -f build/libcuda-kernels.a ]]; then
  cp build/libcuda-kernels.a "$(sed -n 's/^CUDA_cudart_static_LIBRARY:FILEPATH=//p' build/CMakeCache.txt)" "$stage/lib"
else
  echo "gpu-kit: there is no CUDA Toolkit here, so the tests of our kernels will fail on the GPU" >&2
fi

rm -rf gpu-kit
mkdir gpu-kit
tar czf gpu-kit/kit.tar.gz -C "$stage" .
cp scripts/gpu_kit/run.sh gpu-kit/run
bytes=$(stat -c %s gpu-kit/kit.tar.gz)
echo "gpu-kit: $((bytes >> 20)) MiB. Copy the folder to the machine with the GPU, and start gpu-kit/run there."
((bytes < MOST_BYTES))

# The front door. Each target sets up what it needs first.
#   PYTHON=EXE   use this interpreter's PyTorch, instead of installing one into .venv
#   CMAKE_FLAGS  options for CMake, when build/ is first configured
#   ARGS=...     options for `make fuzz`
#   SECONDS=N    how long `make libfuzzer` runs each target

export PYTHON
ARGS ?= --time 60s
SECONDS ?= 60
QUICK_PIPELINES = fake,decomp,relayout,native,functionalize,make_fx,pre_dispatch,aot_eager,export

.DEFAULT_GOAL := build
.PHONY: configure build wheel fuzz test test-old test-install lint libfuzzer bench causes gpu-kit clean

configure:
	@scripts/setup.sh build
	@interpreter="$$(command -v "$${PYTHON:-.venv/bin/python}")"; \
	interpreter="$$(realpath --no-symlinks "$$interpreter")"; \
	if [ "$$interpreter" != "$$(cat build/interpreter 2>/dev/null)" ]; then \
	  cmake -S . -B build -G Ninja -DSTRIDEFUZZ_PYTHON="$$interpreter" $(CMAKE_FLAGS) && \
	  echo "$$interpreter" > build/interpreter; \
	fi
	@scripts/setup.sh packages

build: configure
	cmake --build build --parallel "$$(nproc)"

# One file in dist/, for any PyTorch. auditwheel puts the libraries that the command needs into it.
wheel:
	@scripts/setup.sh wheel
	rm -rf dist build-wheel/plain
	deps/wheel/bin/pip wheel --quiet --no-deps --wheel-dir build-wheel/plain .
	PATH="$$PWD/deps/wheel/bin:$$PATH" auditwheel repair --wheel-dir dist build-wheel/plain/*.whl

# The engine takes as long to build as the command, so it is left out until `make` has built it.
# Exit code 1 means findings, which is what a campaign is for.
fuzz: configure
	cmake --build build --parallel "$$(nproc)" --target $$([ -e build/stridefuzz-engine ] && echo all || echo stridefuzz)
	build/stridefuzz run $(ARGS) --out out || [ $$? -eq 1 ]

test: build
	@scripts/setup.sh test
	cmake --build build --parallel "$$(nproc)" --target unit-tests
	seq 0 1 | xargs -P 2 -I {} env GTEST_TOTAL_SHARDS=2 GTEST_SHARD_INDEX={} build/unit-tests --gtest_brief=1
	python3 bench/corpus.py --sample
	printf '%s\n' "$$(echo corpus/*.sfz) --pipeline $(QUICK_PIPELINES)" \
	  $$([ -d build/cuda-mock ] && echo corpus/simulated) | xargs -P 2 -L 1 build/stridefuzz replay --device cpu
	deps/test/bin/pytest --numprocesses 2

# The worker in the oldest PyTorch that it supports, which micromamba fetches from conda-forge.
test-old: build
	@scripts/setup.sh test
	@scripts/setup.sh release 2.1.2
	deps/test/bin/pytest tests/old

# The wheel in the oldest and the newest PyTorch, a git URL, CMake, the GitHub Action and the GPU kit.
test-install: gpu-kit
	@for step in test actionlint "release 2.1.2" "release 2.4.1"; do scripts/setup.sh $$step || exit; done
	deps/test/bin/pytest --numprocesses 2 --dist loadfile tests/install

lint: build
	@scripts/setup.sh lint
	@scripts/setup.sh test
	scripts/lint.sh

libfuzzer: build
	@scripts/setup.sh libfuzzer
	cmake -S . -B build-libfuzzer -G Ninja -DCMAKE_CXX_COMPILER=clang++ -DSTRIDEFUZZ_LIBFUZZER=ON \
	  -DCMAKE_UNITY_BUILD=ON -DCMAKE_UNITY_BUILD_BATCH_SIZE=0 \
	  -DSTRIDEFUZZ_CUDA=OFF -DSTRIDEFUZZ_TESTS=OFF -DSTRIDEFUZZ_PYTHON="$$(cat build/interpreter)"
	cmake --build build-libfuzzer --parallel "$$(nproc)" --target fuzz-native fuzz-parser
	scripts/libfuzzer.sh $(SECONDS)

# About two hours.
bench: build
	@scripts/setup.sh bench
	cmake --build build --parallel "$$(nproc)" --target bench-jobs bench-kernels bench-native bench-sources
	python3 bench/corpus.py
	python3 bench/throughput.py
	$(MAKE) wheel
	python3 bench/against_wheel.py "$$(mktemp -d)"
	deps/bench/bin/python bench/peer.py
	python3 bench/scaling.py
	build/bench-jobs
	build/bench-native
	python3 bench/native_speed.py
	python3 bench/faults.py
	@scripts/setup.sh test
	deps/test/bin/python bench/extensions.py
	build/bench-kernels
	python3 bench/sass.py

# Adds a campaign to the causes in the docs, and to the corpus. It takes 72 minutes.
causes: build
	rm -rf out/causes
	build/stridefuzz run --device cpu --jobs 2 --time 72m --out out/causes || [ $$? -eq 1 ]
	python3 scripts/publish_causes.py out/causes

# For a machine with a GPU and no network. See docs/cuda.md.
gpu-kit: build
	$(MAKE) wheel
	scripts/gpu_kit/pack.sh

clean:
	rm -rf build build-libfuzzer build-lint build-wheel dist gpu-kit

#!/usr/bin/env bash
# Installs what a step needs and is still missing: setup.sh STEP. The steps are at the end.
# PYTHON names an interpreter that has PyTorch; without it, PyTorch goes into .venv.
set -euo pipefail
cd "$(dirname "$0")/.."

fail() {
  echo "setup: $*" >&2
  exit 1
}

# Each argument is DEBIAN_PACKAGE:SIGN, where the sign is a command or a header that it brings.
need() {
  local missing=() entry sign
  if command -v apt-get >/dev/null; then
    for entry in "$@"; do
      [[ $(dpkg-query -W -f='${Status}' "${entry%:*}" 2>/dev/null) == *"ok installed" ]] ||
        has "${entry#*:}" || missing+=("${entry%:*}")
    done
    ((${#missing[@]})) || return 0
    local as_root=()
    if ((EUID != 0)); then
      command -v sudo >/dev/null || fail "as root, run: apt-get install ${missing[*]}"
      as_root=(sudo)
    fi
    echo "setup: installing ${missing[*]}"
    "${as_root[@]}" apt-get update -qq
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
      apt-get install -y -qq --no-install-recommends "${missing[@]}"
  else
    for entry in "$@"; do
      sign=${entry#*:}
      has "$sign" || missing+=("$sign (Debian's ${entry%:*})")
    done
    ((${#missing[@]} == 0)) || fail "please install:$(printf '\n  %s' "${missing[@]}")"
  fi
}

has() {
  case $1 in
    # Debian ships all of Boost's headers apart from its libraries, so there only dpkg can tell.
    boost/*) ! command -v apt-get >/dev/null && has_header "$1" ;;
    *.h | *.hpp) has_header "$1" ;;
    libfuzzer) compgen -G "$(clang++ -print-resource-dir)/lib/*/libclang_rt.fuzzer*.a" >/dev/null ;;
    ensurepip) python3 -c 'import ensurepip' 2>/dev/null ;;
    *) command -v "$1" >/dev/null ;;
  esac
}

has_header() {
  printf '#if !__has_include(<%s>)\n#error\n#endif\n' "$1" | "${CXX:-c++}" -E -x c++ - &>/dev/null
}

# Prints a Python that has sys.monitoring, through which campaigns see what code they reach.
monitoring_python() {
  local python
  for python in python3 python3.13 python3.12 deps/python/bin/python; do
    "$python" -c 'import ensurepip, sys; sys.monitoring' 2>/dev/null && echo "$python" && return
  done
  if command -v micromamba >/dev/null; then
    echo "setup: installing Python 3.12 into deps/python" >&2
    micromamba create --quiet --yes --prefix "$PWD/deps/python" --channel conda-forge python=3.12 >&2
    echo deps/python/bin/python
  else
    echo "setup: found neither Python 3.12 nor micromamba, so campaigns will not see coverage" >&2
    need python3-venv:ensurepip >&2
    echo python3
  fi
}

# A virtual environment in the folder $1, with the other arguments installed.
environment() {
  local folder=$1
  shift
  [[ $(cat "$folder/installed" 2>/dev/null) == "$*" ]] && return 0
  echo "setup: installing $* into $folder"
  if [[ ! -x $folder/bin/pip ]]; then
    need python3-venv:ensurepip
    python3 -m venv "$folder"
  fi
  "$folder/bin/python" -m pip install --quiet "$@"
  echo "$*" >"$folder/installed"
}

# The same, but it also sees the packages of the build's interpreter, so PyTorch is not fetched again.
beside_pytorch() {
  local folder=$1 python purelib='import sysconfig; print(sysconfig.get_path("purelib"))'
  python=$(cat build/interpreter)
  if [[ $(cat "$folder/beside" 2>/dev/null) != "$python" ]]; then
    "$python" -m venv --clear "$folder"
    "$python" -c "$purelib" >"$("$folder/bin/python" -c "$purelib")/pytorch.pth"
    echo "$python" >"$folder/beside"
  fi
  "$python" -c 'import torch.version as v; print("torch==" + v.__version__.split("+")[0])' >"$folder/keep"
  environment "$@" --constraint "$folder/keep"
}

libraries() {
  need g++:g++ cmake:cmake ninja-build:ninja ccache:ccache librapidcheck-dev:rapidcheck.h \
    libboost-program-options-dev:boost/program_options.hpp \
    libboost-filesystem-dev:boost/filesystem.hpp libfmt-dev:fmt/format.h \
    nlohmann-json3-dev:nlohmann/json.hpp libgtest-dev:gtest/gtest.h \
    libsqlite3-dev:sqlite3.h libsqlitecpp-dev:SQLiteCpp/SQLiteCpp.h
}

case ${1:-} in
  libraries) libraries ;;
  build)
    libraries
    if [[ -n ${PYTHON:-} ]]; then
      command -v "$PYTHON" >/dev/null || fail "PYTHON=$PYTHON is not an interpreter"
    else
      [[ -x .venv/bin/pip ]] || "$(monitoring_python)" -m venv .venv
      environment .venv 'torch>=2.11' numpy
    fi
    ;;
  packages)
    # `watch` saves calls with it, in a Python of the user's that may not have it.
    [[ -d build/site-packages/cloudpickle ]] ||
      "$(cat build/interpreter)" -m pip install --quiet --target build/site-packages cloudpickle ||
      echo "setup: without it, stridefuzz watch needs cloudpickle in the watched Python" >&2
    ;;
  test)
    need git:git clang:clang++ chromium:chromium fonts-dejavu-core:fc-list iproute2:ip munge:munged \
      slurmctld:slurmctld slurmd:slurmd slurm-client:sbatch
    beside_pytorch deps/test 'pytest>=8' pytest-xdist cloudpickle timm transformers peft \
      playwright pyyaml onnxscript onnxruntime
    ;;
  lint)
    need clang-format:clang-format clang-tidy:clang-tidy
    # mypy has to parse the syntax of the packages that are installed for the build's interpreter.
    [[ -x deps/lint/bin/pip ]] || "$(cat build/interpreter)" -m venv deps/lint
    environment deps/lint 'ruff~=0.14.0' 'mypy~=1.18'
    ;;
  libfuzzer)
    need clang:clang++
    need libclang-rt-dev:libfuzzer
    ;;
  bench)
    beside_pytorch deps/bench nnsmith==0.1.0
    ;;
  wheel)
    libraries
    environment deps/wheel 'auditwheel>=6.3' patchelf
    ;;
  actionlint)
    [[ -x deps/actionlint/bin/actionlint ]] && exit 0
    command -v micromamba >/dev/null || fail "please install micromamba, to fetch actionlint"
    micromamba create --quiet --yes --prefix "$PWD/deps/actionlint" --channel conda-forge actionlint
    ;;
  release)
    folder=$PWD/deps/torch-$2
    [[ -f $folder/installed ]] && exit 0
    command -v micromamba >/dev/null || fail "please install micromamba, to fetch PyTorch $2"
    companions=(numpy setuptools)
    [[ $2 == 2.1.* ]] && companions=(python=3.10 'numpy<2' 'setuptools<70')
    # It is also built for Python 3.13, on which its torch.compile refuses to run.
    [[ $2 == 2.[45].* ]] && companions+=(python=3.12)
    echo "setup: installing PyTorch $2 into deps/torch-$2"
    micromamba create --quiet --yes --prefix "$folder" --channel conda-forge \
      "pytorch=$2=cpu*" "${companions[@]}"
    # Inductor cannot find the SLEEF of these builds, and would then generate no vector code.
    packages=$("$folder/bin/python" -c 'import sysconfig; print(sysconfig.get_path("purelib"))')
    ln -sf "$folder/include/sleef.h" "$packages/torch/include/"
    echo "import ctypes, sys; ctypes.CDLL(sys.base_prefix + '/lib/libsleef.so.3', ctypes.RTLD_GLOBAL)" \
      >"$packages/sleef.pth"
    touch "$folder/installed"
    ;;
  *) fail "usage: setup.sh libraries|build|packages|wheel|test|actionlint|lint|libfuzzer|bench|release N" ;;
esac

"""Each way to install gives a stridefuzz that works away from the checkout."""

import json
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest
import torch

from conftest import PYTHON, ROOT

CAMPAIGN = "run --device cpu --jobs 1 --pipeline decomp,native --ops neg --programs 20 --seed 1"
UNOPTIMISED = "--config-settings=cmake.build-type=None"  # It builds sooner.
USER = """
#include <iostream>
#include "program/python.h"
#include "program/text.h"
#include "program/validate.h"
using namespace stridefuzz;
int main(int, char** argv) {
  std::cout << to_python(read_program(argv[1]));
  const bool knows_operators =
      writes_in_place({.op = "aten.add_.Tensor"}) && observes_layout("aten.as_strided.default") &&
      gives_arbitrary_values("aten.empty_like.default") &&
      is_backward_kernel("aten.tanh_backward.default");
  return knows_operators && !validate(read_program(argv[1])) ? 0 : 1;
}
"""
USERS_PROJECT = """
cmake_minimum_required(VERSION 3.22)
project(user CXX)
find_package(stridefuzz 0.1 REQUIRED)
add_executable(user user.cpp)
target_link_libraries(user PRIVATE stridefuzz::program)
"""


def run(*command, cwd):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def runs_a_campaign(command, folder):
    run(command, *CAMPAIGN.split(), "--out", "out", cwd=folder)
    return json.loads((folder / "out" / "summary.json").read_text())["valid"] == 20


@pytest.fixture
def environment(tmp_path):
    """A new one, which sees PyTorch and the build tools where they already are."""
    folder = tmp_path / "nouvel été"
    run(sys.executable, "-m", "venv", folder, cwd=tmp_path)
    places = [Path(torch.__file__).parents[1], sysconfig.get_path("purelib")]
    (packages,) = folder.glob("lib/*/site-packages")
    (packages / "borrowed.pth").write_text("\n".join(map(str, places)))
    return folder


def pip(environment, *args):
    options = ("--quiet", "--no-build-isolation", "--no-deps")
    run(environment / "bin" / "python", "-m", "pip", *args, *options, cwd=environment.parent)


def test_a_wheel_from_a_git_url(tmp_path, environment):
    pip(environment, "wheel", f"git+{ROOT.as_uri()}", "--wheel-dir", tmp_path, UNOPTIMISED)
    pip(environment, "install", *tmp_path.glob("*.whl"))
    command = environment / "bin" / "stridefuzz"
    assert runs_a_campaign(command, tmp_path)
    assert str(environment) in run(command, "doctor", cwd=tmp_path)
    assert "--stridefuzz" in run(environment / "bin" / "python", "-m", "pytest", "-h", cwd=tmp_path)
    check = (
        "import stridefuzz, torch; print(stridefuzz.check(abs, torch.ones(2), pipelines='fake'))"
    )
    assert run(environment / "bin" / "python", "-c", check, cwd=tmp_path) == "[]\n"

    (packages,) = environment.glob("lib/*/site-packages")
    (packages / "torch").mkdir()
    (packages / "torch" / "__init__.py").write_text("")
    (packages / "torch" / "version.py").write_text("__version__ = '9.9.0'\n")
    done = subprocess.run(
        [command, "trace", ROOT / "corpus/tangent_layout.sfz"], capture_output=True
    )
    assert done.returncode == 3
    assert b"was built for PyTorch" in done.stderr
    assert b"holds 9.9.0" in done.stderr


def test_cmake(tmp_path):
    prefix = tmp_path / "prefix"
    run("cmake", "--install", ROOT / "build", "--prefix", prefix, cwd=tmp_path)
    assert runs_a_campaign(prefix / "bin" / "stridefuzz", tmp_path)
    assert PYTHON in run(prefix / "bin" / "stridefuzz", "doctor", cwd=tmp_path)

    (tmp_path / "user.cpp").write_text(USER)
    (tmp_path / "CMakeLists.txt").write_text(USERS_PROJECT)
    run("cmake", "-G", "Ninja", "-B", "build", f"-DCMAKE_PREFIX_PATH={prefix}", cwd=tmp_path)
    run("cmake", "--build", "build", cwd=tmp_path)
    assert "def program(" in run("build/user", ROOT / "corpus/tangent_layout.sfz", cwd=tmp_path)

"""A git URL and CMake each give a stridefuzz that works away from the checkout."""

import json

from conftest import PYTHON, ROOT
from installs import NEWEST, new_environment, run

CAMPAIGN = "run --device cpu --jobs 1 --pipeline decomp --ops neg --programs 20 --seed 1"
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


def runs_a_campaign(command, folder):
    run(command, *CAMPAIGN.split(), "--out", "out", cwd=folder)
    return json.loads((folder / "out" / "summary.json").read_text())["valid"] == 20


def test_pip_needs_no_flag_for_a_git_url(tmp_path):
    environment = new_environment(tmp_path / "environment", sees=NEWEST)
    run(environment / "bin" / "pip", "install", f"git+{ROOT.as_uri()}", cwd=tmp_path)
    assert runs_a_campaign(environment / "bin" / "stridefuzz", tmp_path)


def test_cmake(tmp_path):
    prefix = tmp_path / "prefix"
    run("cmake", "--install", ROOT / "build", "--prefix", prefix, cwd=tmp_path)
    assert runs_a_campaign(prefix / "bin" / "stridefuzz", tmp_path)
    said = run(prefix / "bin" / "stridefuzz", "doctor", "--pipeline", "fake,native", cwd=tmp_path)
    assert PYTHON in said
    assert "operators in LibTorch" in said

    (tmp_path / "user.cpp").write_text(USER)
    (tmp_path / "CMakeLists.txt").write_text(USERS_PROJECT)
    run("cmake", "-G", "Ninja", "-B", "build", f"-DCMAKE_PREFIX_PATH={prefix}", cwd=tmp_path)
    run("cmake", "--build", "build", cwd=tmp_path)
    assert "def program(" in run("build/user", ROOT / "corpus/tangent_layout.sfz", cwd=tmp_path)

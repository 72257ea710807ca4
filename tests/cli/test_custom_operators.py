"""`run` and `sweep` on operators that only the user's Python has."""

import subprocess

import pytest

from conftest import (
    ROOT,
    campaign,
    ids_in,
    kinds_in,
    run_script,
    stridefuzz,
    summary_of,
    write_case,
)

EXTENSIONS = ROOT / "tests" / "extensions"
MINE = ("--import", EXTENSIONS / "my_ops.py")
GOOD_AND_BAD = ("--import", EXTENSIONS / "good_and_bad_ops.py")
QUICK = ("--pipeline", "fake,relayout", "--shapes", "static")
LIBRARY = """
    #include <ATen/core/Tensor.h>
    #include <torch/library.h>
    // It takes no notice of strides.
    void add_one(const at::Tensor& x) {
      for (int64_t i = 0; i < x.numel() && x.stride(0) > 0; ++i) x.data_ptr<float>()[i] += 1;
    }
    TORCH_LIBRARY(compiled, m) { m.def("add_one(Tensor(a!) x) -> ()", add_one); }
"""


def test_from_schemas_alone_each_fault_gets_one_id(tmp_path):
    summary = campaign(tmp_path, *MINE, "--ops", "mine.*", *QUICK, "--programs", 120)
    # The sum of integers has another dtype too.
    assert [x for x in ids_in(summary) if x != "mine.total-dtype"] == [
        "mine.halve-shape",
        "mine.rms-dtype",
        "mine.square-value-gradcheck-backward",
        "mine.total-shape",
    ]
    (square,) = (x for x in summary["findings"] if x["pipeline"] == "gradcheck")
    assert "finite differences" in square["title"]
    assert run_script(tmp_path / square["repro"]).stderr.endswith("MISMATCH\n")


def test_each_check_finds_its_fault_and_passes_operators_that_are_right(tmp_path):
    summary = campaign(tmp_path, *GOOD_AND_BAD, "--ops", "good.*,bad::*", *QUICK, "--programs", 400)
    assert {(x["op"].split(".")[1], x["pipeline"]) for x in summary["findings"]} == {
        ("flatread", "relayout"),
        ("offref", "reference"),
        ("overrun", "bounds"),
        ("same", "fake"),
        ("secret", "declared"),
    }
    assert summary["operators"]["exercised"] > 11
    assert "they need float32 or float64" in kinds_in(summary, "no_finite_difference")
    assert "variant_rejected" in {x["reason"] for x in summary["not_compared"]}
    (why,) = summary["inconclusive"]
    assert "bad.never.default" in why and "the last size must be 777" in why


def test_an_operator_that_eager_always_rejects_is_named_and_the_exit_is_4(tmp_path):
    options = ("--ops", "bad.never", *QUICK, "--programs", 2, "--jobs", 1, "--out", tmp_path)
    done = stridefuzz("run", *GOOD_AND_BAD, *options)
    assert done.returncode == 4
    assert "no valid call of bad.never.default was found: eager mostly says Value" in done.stdout


def test_a_reference_that_always_raises_is_no_pass(tmp_path):
    module = tmp_path / "typo.py"
    module.write_text(
        "import torch, stridefuzz\n"
        "library = torch.library.Library('typo', 'DEF')\n"
        "library.impl(library.define('same(Tensor x) -> Tensor'), torch.clone, 'CPU')\n"
        "stridefuzz.register_operator('typo::same', reference=lambda x: x.clnoe())\n"
    )
    options = ("--ops", "typo.*", "--pipeline", "relayout", "--programs", 20, "--device", "cpu")
    done = stridefuzz("run", "--import", module, *options, "--out", tmp_path / "out")
    assert done.returncode == 4
    assert "reference rejected every call of typo.same.default" in done.stdout


def test_an_example_is_mutated_and_keeps_its_lengths(tmp_path):
    example = ("--import", ROOT / "examples" / "strict_operator.py", "--ops", "example.*")
    summary = campaign(tmp_path, *example, *QUICK, "--programs", 60)
    (finding,) = summary["findings"]
    assert finding["id"] == "example.row_sums-value-reference"
    program = (tmp_path / finding["program"]).read_text()
    assert 'requires import="strict_operator"' in program and "values=[3, 20, 1, 7]" in program
    # It finds stridefuzz, which its --import needs, though that is not installed.
    assert run_script(tmp_path / finding["repro"]).stderr.endswith("MISMATCH\n")


def test_a_case_file_gives_examples_for_a_compiled_library(tmp_path, tests_python):
    vision = ("--python", tests_python, "--import", "torchvision")
    ops = ("--ops", "torchvision.deform_conv2d,torchvision.roi_pool")
    seeds = ("--corpus", EXTENSIONS / "tv_ops.py", "--keep-programs")
    done = stridefuzz("run", *vision, *ops, *seeds, *QUICK, "--programs", 2, "--out", tmp_path)
    assert done.returncode in (0, 1) and "Inconclusive" not in done.stdout, done.stdout
    programs = "".join(path.read_text() for path in (tmp_path / "programs").iterdir())
    assert "deform_conv2d" in programs and "values=[0.0, 0.0, 0.0, 4.0, 4.0, 1.0" in programs


def test_a_kernel_in_a_shared_library_is_seen_to_write_outside_its_operand(tmp_path):
    from torch.utils.cpp_extension import include_paths, library_paths

    source, library = tmp_path / "kernel.cpp", tmp_path / "kernel.so"
    source.write_text(LIBRARY)
    paths = [f"-I{x}" for x in include_paths()] + [f"-L{x}" for x in library_paths()]
    command = ["g++", "-std=c++20", "-shared", "-fPIC", source, *paths, "-lc10", "-ltorch_cpu"]
    subprocess.run([*command, "-o", library], check=True)
    ops = ("--import", library, "--ops", "compiled.add_one", "--pipeline", "bounds")
    summary = summary_of("sweep", tmp_path / "out", *ops, "--jobs", 1)
    assert "compiled.add_one-value-bounds" in ids_in(summary)[0]
    (row,) = (x for x in (tmp_path / "out" / "sweep.tsv").open() if "\tbounds\t" in x)
    assert "value" in row


@pytest.mark.parametrize(
    ("ops", "source", "words"),
    [
        ("mine.absent", "", "there are mine.halve.default"),
        ("theirs.*", "", "no --import defines that namespace"),
        ("mine.total", "stridefuzz.register_operator('mine::total', examples=[(1,)])", "example"),
    ],
)
def test_a_wrong_name_or_example_is_refused(tmp_path, ops, source, words):
    more = ("--import", write_case(tmp_path / "more.py", f"import stridefuzz\n{source}"))
    done = stridefuzz(
        "run", *MINE, *more, "--ops", ops, *QUICK, "--jobs", 1, "--out", tmp_path / "o"
    )
    assert done.returncode == 2 and words in done.stderr.splitlines()[-1], done.stderr

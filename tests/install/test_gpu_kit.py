"""The kit's steps, with the CPU in the GPU's place."""

import json
import os
import shutil

from conftest import PYTHON, ROOT
from installs import run


def test_all_that_needs_no_gpu_runs(tmp_path):
    kit = shutil.copytree(ROOT / "gpu-kit", tmp_path / "the kit")
    results = tmp_path / "results"
    given = {
        "PYTHON": PYTHON,
        "DEVICE": "cpu",
        "RESULTS": str(results),
        "WORK": str(tmp_path / "work"),
    }
    for step in ("build", "tests", "benchmark", "watch", "replay"):
        assert run(kit / "run", step, env=os.environ | given).endswith(" done\n")
    assert "ours / ATen" in (results / "benchmark.log").read_text()
    assert json.loads((results / "watch" / "summary.json").read_text())["kernels"]

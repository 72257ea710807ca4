"""How `check` does on models: on a planted bug beside PyTorch's minifier, and as a graph grows."""

from __future__ import annotations

import json
import os
import re
import subprocess
import tempfile
from pathlib import Path

from campaigns import BINARY

BENCH = Path(__file__).resolve().parent
PYTHON = BENCH.parent / "deps" / "test" / "bin" / "python"
RESNET = BENCH.parent / "examples" / "resnet18.py"
MINIFIER_LIMIT_S = 300

COMPILE_RESNET = f"""
import runpy, torch, planted_backend
case = runpy.run_path({str(RESNET)!r})
torch.compile(case["program"], backend="planted")(*case["make_inputs"]()[0])
"""
STACK = """
import torch
from torch import nn
block = lambda: nn.Sequential(nn.Conv2d(16, 16, 3, padding=1), nn.GroupNorm(4, 16), nn.ReLU())
model = nn.Sequential(*(block() for _ in range({blocks})))
def program(x):
    return model(x)
def make_inputs():
    return [(torch.ones(4, 16, 16, 16).cumsum(1).sin(),)]
"""


def cost_of(*command: object, folder: Path, **variables: str) -> tuple[float, float]:
    """CPU seconds, and the megabytes of the largest process."""
    environment = {**os.environ, "OMP_NUM_THREADS": "1", "PYTHONPATH": str(BENCH), **variables}
    with (folder / "log").open("a") as log:
        words = list(map(str, command))
        child = subprocess.Popen(words, cwd=folder, env=environment, stdout=log, stderr=log)
    usage = os.wait4(child.pid, 0)[2]
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def check(case: Path, folder: Path, *options: object) -> tuple[float, float]:
    common = ("--python", PYTHON, "--device", "cpu", "--out", folder)
    return cost_of(BINARY, "check", case, *common, *options, folder=folder)


def planted_bug(folder: Path) -> None:
    options = ("--import", "planted_backend", "--pipeline", "backend:planted", "--vary", "no")
    seconds, _ = check(RESNET, folder, *options)
    for finding in json.loads((folder / "summary.json").read_text())["findings"]:
        print(f"stridefuzz: {finding['id']} in {finding['ops']} calls, {seconds:.0f} CPU seconds")
    minify(folder, "-c", COMPILE_RESNET)


def minify(folder: Path, *arguments: object) -> None:
    """With PyTorch's own minifier, on what Python does with these arguments."""
    settings = {"TORCHDYNAMO_REPRO_AFTER": "dynamo", "TORCHDYNAMO_REPRO_LEVEL": "4"}
    seconds, _ = cost_of(PYTHON, *arguments, folder=folder, **settings)
    for launcher in folder.rglob("minifier_launcher.py"):
        start = (
            f"import planted_backend, runpy; runpy.run_path({str(launcher)!r}, None, '__main__')"
        )
        seconds += cost_of("timeout", MINIFIER_LIMIT_S, PYTHON, "-c", start, folder=folder)[0]
    log = (folder / "log").read_text()
    sizes = re.findall(r"Went from \d+ to (\d+) nodes", log)
    outcome = f"{sizes[-1]} nodes" if sizes else f"no repro ({log.strip().splitlines()[-1][:200]})"
    print(f"PyTorch's minifier: {outcome}, {seconds:.0f} CPU seconds")


def growth(folder: Path) -> None:
    for blocks in (2, 20, 200):
        case = folder / "stack.py"
        case.write_text(STACK.format(blocks=blocks))
        seconds, megabytes = check(case, folder, "--pipeline", "fake")
        print(f"{3 * blocks} calls: {seconds:.1f} CPU seconds, {megabytes:.0f} MB")


if __name__ == "__main__":
    for measure in (planted_bug, growth):
        with tempfile.TemporaryDirectory() as name:
            measure(Path(name))

"""Custom operators, a backend and the exporters: extensions.py [operators|backend|onnx|aoti]...

Run it with the tests' interpreter, which has ONNX Runtime.
"""

from __future__ import annotations

import importlib
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from campaigns import BUILD, campaign
from throughput import bare_loop

EXTENSIONS = BUILD.parent / "tests" / "extensions"
PROGRAMS = {"onnx": 60, "aoti": 16}


def print_findings(summary: dict[str, Any]) -> None:
    for finding in sorted(summary["findings"], key=lambda x: float(x["first_seen_s"])):
        print(f"  {finding['id']}, first hit after {finding['first_seen_s']:.0f} CPU seconds")


def operators(folder: Path) -> None:
    options = ("--import", EXTENSIONS / "my_ops.py", "--ops", "mine.*", "--time", "1m")
    print_findings(campaign(folder, *options, "--seed", 1))
    sys.path.append(str(EXTENSIONS))
    torch, ops = map(importlib.import_module, ("torch", "my_ops"))
    a, b, c, d = ops.make_inputs()[0]
    examples = {ops.rms: (a,), ops.total: (b, 1, False), ops.halve: (c,), ops.square: (d,)}
    for op, example in examples.items():
        results = torch.library.opcheck(op, example, raise_exception=False)
        print(f"  opcheck of {op}:", [x for x in results if results[x] != "SUCCESS"] or "passes")


def backend(folder: Path) -> None:
    options = ("--import", EXTENSIONS / "fusion_backend.py", "--pipeline", "backend:fusion")
    print_findings(campaign(folder, *options, "--time", "3m", "--seed", 1))


def exporter(folder: Path, name: str) -> None:
    """Programs in a CPU second, start-up aside. The second run knows the causes of the first."""
    common = ("--pipeline", name, "--shapes", "static", "--python", sys.executable)
    same = ("--seed", 1, "--programs", PROGRAMS[name], "--keep-programs")
    idle = campaign(folder / "idle", *common, "--seed", 0, "--programs", 1, "--ops", "neg")
    first = campaign(folder / "first", *common, *same)
    second = campaign(folder / "second", *common, *same, "--known", folder / "first")
    programs = sorted((folder / "first" / "programs").iterdir())
    sources = json.loads(subprocess.check_output([BUILD / "bench-sources", *programs]))
    floor = (len(sources) - 1) / bare_loop(folder, name, sources, sys.executable)[1]
    for words, summary in {"causes new": first, "causes known": second}.items():
        rate = (summary["programs"] - 1) / (summary["cpu_seconds"] - idle["cpu_seconds"])
        print(f"  {words}: {rate:.2f}, which is {rate / floor:.0%} of a bare loop's {floor:.2f}")


def main(*parts: str) -> None:
    for part in parts or ("operators", "backend", *PROGRAMS):
        print(part, flush=True)
        with tempfile.TemporaryDirectory() as folder:
            if part in PROGRAMS:
                exporter(Path(folder), part)
            else:
                {"operators": operators, "backend": backend}[part](Path(folder))


if __name__ == "__main__":
    main(*sys.argv[1:])

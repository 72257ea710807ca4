"""Calls checked in a CPU second, beside NNSmith. Run it with deps/bench/bin/python."""

from __future__ import annotations

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from throughput import our_rates

LOOP = Path(__file__).with_name("nnsmith_loop.py")
SECONDS = 60
PROGRAMS = {"aot_eager": 100, "inductor": 60}


def nnsmith(
    home: Path, backend: str, seconds: float, seed: int = 0, **variables: str
) -> list[dict[str, Any]]:
    """Its programs, which it also keeps in `home`. After a crash, it starts again."""
    kept = home / f"{backend}.json"
    home.mkdir(parents=True, exist_ok=True)
    single = {"OMP_NUM_THREADS": "1", "TORCHINDUCTOR_COMPILE_THREADS": "1", "TMPDIR": str(home)}
    loop = [sys.executable, str(LOOP), "search", backend, str(home)]
    programs: list[dict[str, Any]] = []
    while not kept.exists():
        spent = programs[-1]["at"] if programs else 0
        command = [*loop, str(seconds - spent), str(seed * 1_000_000 + len(programs))]
        done = subprocess.run(
            command, env={**os.environ, **single, **variables}, capture_output=True, text=True
        )
        lines = [json.loads(x) for x in done.stdout.splitlines() if x.startswith('{"at"')]
        programs += [{**line, "at": spent + line["at"]} for line in lines]
        if done.returncode == 0:
            kept.write_text(json.dumps(programs))
        elif done.returncode > 0 or not lines:
            raise SystemExit(done.stderr)
    return list(json.loads(kept.read_text()))


def main() -> None:
    print("| Calls in a CPU second | stridefuzz | NNSmith | Ratio |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as name:
        for backend, count in PROGRAMS.items():
            programs = nnsmith(Path(name), backend, SECONDS)
            options = ("--python", sys.executable, "--forward-only")
            ours = our_rates(Path(name) / backend, backend, count, *options).checking
            rate = sum(program["calls"] for program in programs) / programs[-1]["at"]
            print(f"| `{backend}` | {ours:.3g} | {rate:.3g} | {ours / rate:.2f} |", flush=True)


if __name__ == "__main__":
    main()

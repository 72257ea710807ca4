"""Checks that the published causes and witnesses are still detected: corpus.py [--every N]

On the PyTorch that they were found in, and with the vector instructions that they require, each
must show its own id. A later PyTorch may have fixed any. A flaky one depends on stray memory, so
no number of tries is sure to show it: those that ten do not show are named and counted.
On every PyTorch, a witness must show no id that it does not expect.
"""

from __future__ import annotations

import argparse
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PAGE = (ROOT / "docs" / "causes.md").read_text()
TRIES_IF_FLAKY = 10


def replay(paths: list[Path]) -> dict[Path, str]:
    """What is said of each."""
    command = [ROOT / "build" / "stridefuzz", "replay", "--device", "cpu", *paths]
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    said = re.findall(r"^\S.*\.sfz\n(?: .*\n)*", done.stdout, re.MULTILINE)
    if len(said) != len(paths):
        raise SystemExit(done.stderr)
    return dict(zip(paths, said))


def is_flaky(path: Path) -> bool:
    return f"{path.name}) (flaky)" in PAGE


def is_detected(path: Path, said: str) -> bool:
    own = f"known: {path.stem} in "
    if is_flaky(path) and own not in said:
        return any(own in replay([path])[path] for _ in range(TRIES_IF_FLAKY))
    return own in said


def this_pytorch() -> list[str]:
    """Its release, and the vector instructions that it uses here."""
    python = (ROOT / "build" / "interpreter").read_text().strip()
    script = "import torch; print(torch.__version__, torch.backends.cpu.get_cpu_capability())"
    return subprocess.check_output([python, "-c", script], text=True).strip().split(" ", 1)


def is_of_other_cpu(path: Path, cpu: str) -> bool:
    required = re.search(r'^requires .*\bcpu="([^"]*)"', path.read_text(), re.MULTILINE)
    return required is not None and required[1] != cpu


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--every", type=int, default=1, help="take one program in so many")
    every = parser.parse_args().every
    folders = [ROOT / "corpus" / name for name in ("causes", "witnesses")]
    paths = [path for folder in folders for path in sorted(folder.glob("*.sfz"))][::every]
    with ThreadPoolExecutor(2) as pool:
        halves = pool.map(replay, [paths[::2], paths[1::2]])
        results = {path: said for half in halves for path, said in half.items()}
    release, cpu = this_pytorch()
    must_fail = re.match(rf"# Causes in PyTorch {re.escape(release.partition('+')[0])}[+\n]", PAGE)
    unseen = [x for x, said in results.items() if not is_detected(x, said)]
    flaky = [x for x in unseen if is_flaky(x)]
    elsewhere = [x for x in unseen if not is_flaky(x) and is_of_other_cpu(x, cpu)]
    missed = [x for x in unseen if x not in flaky + elsewhere]
    strayed = [x for x, said in results.items() if x.parent == folders[1] and " new: " in said]
    for path in dict.fromkeys(missed + strayed + flaky):
        print(results[path], end="")
    print(f"{len(paths) - len(unseen)} of {len(paths)} are detected", end="")
    print(f"; {len(flaky)} others are flaky, and {len(elsewhere)} of another kind of CPU", end="")
    print("" if must_fail else ", in another PyTorch than they were found in")
    return 1 if strayed or (missed and must_fail) else 0


if __name__ == "__main__":
    sys.exit(main())

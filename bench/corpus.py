"""Checks that the published causes and witnesses are still detected: corpus.py [--sample]

On the PyTorch that they were found in, and with the vector instructions that they require, each
must show its own id. A later PyTorch may have fixed any. A flaky one depends on stray memory, so
some machine may never show it: those that `replay` does not show are named and counted.
On every PyTorch, a witness must show no id that it does not expect.

`make test` takes only those of corpus/sample.txt, so that publishing more does not change it.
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


def replay(paths: list[Path]) -> dict[Path, str]:
    """What is said of each."""
    command = [ROOT / "build" / "stridefuzz", "replay", "--device", "cpu", *paths]
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    said = re.findall(r"^\S.*\.sfz\n(?: .*\n)*", done.stdout, re.MULTILINE)
    if len(said) != len(paths):
        raise SystemExit(done.stderr)
    return dict(zip(paths, said))


def required_by(path: Path, name: str) -> str | None:
    found = re.search(rf'^requires .*\b{name}="([^"]*)"', path.read_text(), re.MULTILINE)
    return found[1] if found else None


def this_pytorch() -> list[str]:
    """Its release, and the vector instructions that it uses here."""
    python = (ROOT / "build" / "interpreter").read_text().strip()
    script = "import torch; print(torch.__version__, torch.backends.cpu.get_cpu_capability())"
    return subprocess.check_output([python, "-c", script], text=True).strip().split(" ", 1)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sample", action="store_true", help="take those of corpus/sample.txt")
    folders = [ROOT / "corpus" / name for name in ("causes", "witnesses")]
    paths = [path for folder in folders for path in sorted(folder.glob("*.sfz"))]
    if parser.parse_args().sample:
        paths = [ROOT / "corpus" / x for x in (ROOT / "corpus" / "sample.txt").read_text().split()]
    with ThreadPoolExecutor(2) as pool:
        halves = pool.map(replay, [paths[::2], paths[1::2]])
        results = {path: said for half in halves for path, said in half.items()}
    release, cpu = this_pytorch()
    must_fail = re.match(rf"# Causes in PyTorch {re.escape(release.partition('+')[0])}[+\n]", PAGE)
    unseen = [x for x, said in results.items() if f"known: {x.stem} in " not in said]
    flaky = [x for x in unseen if required_by(x, "flaky_in")]
    elsewhere = [x for x in unseen if x not in flaky and required_by(x, "cpu") not in (None, cpu)]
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

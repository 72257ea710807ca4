"""The stridefuzz binary, run for this interpreter's PyTorch."""

from __future__ import annotations

import os
import subprocess
import sys
from pathlib import Path

PACKAGE = Path(__file__).resolve().parent
IN_WHEEL = PACKAGE / "libexec" / "stridefuzz"
INCONCLUSIVE = 4  # An exit code.


class StridefuzzError(RuntimeError):
    """Nothing could be checked: the input is bad, or the environment failed."""


def binary() -> Path:
    """In a wheel, in a CMake installation, or in a checkout."""
    home = PACKAGE.parents[1]
    return next(
        filter(Path.is_file, [IN_WHEEL, home / "stridefuzz"]), home / "build" / "stridefuzz"
    )


def environment() -> dict[str, str]:
    return {**os.environ, "STRIDEFUZZ_PYTHON": sys.executable}


def run(*arguments: str | os.PathLike[str]) -> subprocess.CompletedProcess[str]:
    command = [binary(), *arguments]
    return subprocess.run(
        command, env=environment(), capture_output=True, text=True, errors="replace"
    )


def main() -> None:
    os.execve(binary(), ["stridefuzz", *sys.argv[1:]], environment())

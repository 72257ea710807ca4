"""Eight-call forward programs in a CPU second: the native pipeline beside fake tensors."""

from __future__ import annotations

import tempfile
from pathlib import Path

from throughput import our_rates


def main() -> None:
    rates = {}
    for pipeline, programs in (("native", 6000), ("fake", 400)):
        with tempfile.TemporaryDirectory() as folder:
            ours = our_rates(Path(folder), pipeline, programs, "--forward-only")
        rates[pipeline] = ours.checking / 8
        print(f"{pipeline}: {rates[pipeline]:.0f} programs a CPU second")
    print(f"native: {rates['native'] / rates['fake']:.1f} times fake")


if __name__ == "__main__":
    main()

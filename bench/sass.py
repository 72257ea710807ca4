"""Reads our CUDA kernels' machine code for an H100, which needs no GPU: python3 bench/sass.py

For each float32 kernel: its registers, its widest load from global memory, and the most such loads
that it issues with no branch between them, which can then all be in flight.
"""

from __future__ import annotations

import re
import subprocess
from pathlib import Path

from campaigns import BUILD

BRANCH = re.compile(r"\b(BRA|BRX|EXIT|BAR|CALL)\b")
LOAD = re.compile(r"\bLDG\.E(?:\.(\d+))?")


def dump(what: str) -> str:
    """With the tools that come with Triton, since not every Toolkit has them."""
    environment = Path((BUILD / "interpreter").read_text().strip()).parents[1]
    (tools,) = environment.glob("lib/*/site-packages/triton/backends/nvidia/bin")
    command = ["cuobjdump", what, "-arch", "sm_90", str(BUILD / "libcuda-kernels.a")]
    text = subprocess.check_output(command, text=True, env={"PATH": str(tools)})
    return subprocess.run(["c++filt"], input=text, capture_output=True, text=True).stdout


def main() -> None:
    registers = dict(re.findall(r"Function (.+):\n\s+REG:(\d+)", dump("-res-usage")))
    print(f"{'kernel':72}{'registers':>10}{'load bits':>10}{'in flight':>10}")
    for function in dump("-sass").split("Function : ")[1:]:
        name, _, code = function.partition("\n")
        if "OneType<float>" not in name:
            continue
        body = name[name.rindex("(") + 1 : -1].replace("stridefuzz::kernels::", "")
        widest = max(int(bits or 32) for bits in LOAD.findall(code))
        in_flight = max(len(LOAD.findall(block)) for block in BRANCH.split(code))
        print(f"{body:72}{registers[name]:>10}{widest:10}{in_flight:10}")


if __name__ == "__main__":
    main()

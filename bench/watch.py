"""How `watch` does on public models: healthy under Inductor, and with a bug in one operator.

    python3 bench/watch.py DIR [healthy|planted|minifier] [MODEL...]

The weights of ResNet-18, BERT, GPT-2 and Whisper are downloaded from Hugging Face.
"""

from __future__ import annotations

import linecache
import re
import sys
from pathlib import Path

from campaigns import BINARY, summary_in
from models import BENCH, PYTHON, cost_of, minify

WORKLOAD = (PYTHON, BENCH / "workloads.py")
# For each model: the backend, the operator, the first module that calls it, and a word in its line.
PLANTED = {
    "resnet": ("planted", "max_pool2d", "maxpool", "maxpool"),
    "vit": ("planted_gelu", "gelu", "blocks.0.mlp.act", "act"),
    "convnext": ("planted_gelu", "gelu", "stages.0.blocks.0.mlp.act", "gelu"),
    "bert": ("planted_tanh", "tanh", "pooler.activation", "activation"),
    "gpt2": ("planted_tanh", "tanh", "transformer.h.0.mlp.act", "tanh"),
    "llama": ("planted_silu", "silu", "model.layers.0.mlp.act_fn", "silu"),
    "whisper": ("planted_gelu", "gelu", "model.encoder", "gelu"),
}


def cost(folder: Path, *command: object) -> tuple[float, float]:
    """With a compile cache of its own."""
    folder.mkdir(parents=True)
    return cost_of(*command, folder=folder, TORCHINDUCTOR_CACHE_DIR=str(folder / "cache"))


def watched(folder: Path, *arguments: str) -> tuple[float, float]:
    return cost(folder, BINARY, "watch", "--out", folder, "--", *WORKLOAD, *arguments)


def healthy(out: Path, name: str) -> None:
    for mode in ("infer", "train", *(["generate"] if name == "gpt2" else [])):
        folder = out / f"{name}-{mode}"
        eager, _ = cost(folder / "eager", *WORKLOAD, name, mode, "none")
        own, own_mb = cost(folder / "own", *WORKLOAD, name, mode)
        seconds, megabytes = watched(folder / "watch", name, mode)
        summary = summary_in(folder / "watch")
        gaps = {why for case in summary["cases"] for why in case["not_compared"]}
        print(
            f"{name} {mode}: {seconds:.0f} CPU seconds, {seconds / (own + eager):.1f} times;",
            f"{megabytes:.0f} MB, {megabytes / own_mb:.1f} times;",
            f"findings {[x['id'] for x in summary['findings']]};",
            f"not compared {sorted(gaps) + summary['inconclusive']}",
            flush=True,
        )


def planted(out: Path, name: str) -> None:
    backend, op, module, word = PLANTED[name]
    seconds, _ = watched(out / f"{name}-planted", name, "infer", backend)
    findings = summary_in(out / f"{name}-planted")["findings"]
    print(f"{name}: {len(findings)} findings in {seconds:.0f} CPU seconds", flush=True)
    for finding in findings:
        source = finding["source"] or {"file": "", "line": 0, "module": None}
        line = linecache.getline(source["file"], source["line"])
        verdicts = {
            "operator": op in re.split(r"\.", finding["op"] or ""),
            "module": source["module"] == module,
            "line": word in line,
        }
        print(f"  {finding['id']} in {finding['ops']} calls: {verdicts}", flush=True)


def minifier(out: Path, name: str) -> None:
    folder = out / f"{name}-minifier"
    folder.mkdir(parents=True)
    minify(folder, *WORKLOAD[1:], name, "infer", PLANTED[name][0])


if __name__ == "__main__":
    measures = {x.__name__: x for x in (healthy, planted, minifier)}
    for measure in sys.argv[2:3] or measures:
        for model in sys.argv[3:] or (["gpt2"] if measure == "minifier" else PLANTED):
            measures[measure](Path(sys.argv[1]).absolute(), model)

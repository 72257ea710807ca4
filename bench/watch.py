"""How `watch` does on healthy public models, on small planted errors, and what it costs.

    python3 bench/watch.py DIR [healthy|planted|cost] [MODEL...]

The weights of ResNet-18, BERT and GPT-2 are downloaded from Hugging Face. `trainer` needs peft.
"""

from __future__ import annotations

import itertools
import re
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from campaigns import BINARY, summary_in
from models import BENCH, PYTHON, cost_of

TORCHRUN = ("-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1")
PRECISIONS = {
    "float32": "resnet bert gpt2 efficientnet t5 deberta mixtral flex fsdp2",
    "bfloat16": "llama gemma convnext mixer whisper roberta",
    "autocast": "vit nfnet swin qwen neox bart trainer ddp",
}
PRECISION_OF = {name: x for x, names in PRECISIONS.items() for name in names.split()}
TRIES, STEPS = 5, 200


def workload(name: str, steps: int) -> tuple[object, ...]:
    launcher = (*TORCHRUN, "--nproc-per-node=2") if name in ("ddp", "fsdp2") else ()
    return (PYTHON, *launcher, BENCH / "workloads.py", name, PRECISION_OF[name], steps)


def run(folder: Path, *command: object, is_watched: bool = True) -> tuple[float, float]:
    """Seconds, and the megabytes of the largest process. It has a compile cache of its own."""
    folder.mkdir(parents=True)
    watch = (BINARY, "watch", "--out", folder, "--") if is_watched else ()
    start = time.monotonic()
    cache = str(folder / "cache")
    _, megabytes = cost_of(*watch, *command, folder=folder, TORCHINDUCTOR_CACHE_DIR=cache)
    return time.monotonic() - start, megabytes


def healthy(out: Path, name: str) -> str:
    run(out / name, *workload(name, 3))
    summary = summary_in(out / name)
    gaps = {why for case in summary["cases"] for why in case["not_compared"]}
    checked, kernels = (
        sum(x[key] for x in summary["checked"]) for key in ("checked_kernels", "kernels")
    )
    smallest = max((x["smallest_caught"] or 0 for x in summary["checked"]), default=0)
    return (
        f"{name}: findings {[x['id'] for x in summary['findings']]}; {checked} of {kernels}"
        f" kernels; catches {smallest:.2%}; not compared {sorted(gaps) + summary['inconclusive']}"
    )


def planted(out: Path, name: str) -> str:
    run(out / name, PYTHON, BENCH / "planted_steps.py", *name.split("_"), TRIES)
    summary = summary_in(out / name)
    lines = dict(re.findall(rf"^({name}_\d+) (\d+)$", (out / name / "log").read_text(), re.M))
    sources = {x["id"]: x["source"]["line"] for x in summary["findings"]}
    found = {x["file"].split()[0]: [sources[y] for y in x["findings"]] for x in summary["cases"]}
    right = sum(found[key] == [int(line)] for key, line in lines.items())
    count = sum(map(bool, found.values()))
    return f"{name}: of {len(lines)}, {count} found, {right} on the right line alone"


def cost(out: Path, name: str) -> str:
    folders = out / f"{name}-alone", out / f"{name}-watched"
    with ThreadPoolExecutor(2) as both:
        alone = both.submit(run, folders[0], *workload(name, STEPS), is_watched=False)
        watched, watched_megabytes = both.submit(run, folders[1], *workload(name, STEPS)).result()
    seconds, megabytes = alone.result()
    losses = [re.findall("^loss .*", (x / "log").read_text(), re.M) for x in folders]
    steps = [x["checked_steps"] for x in summary_in(folders[1])["checked"]]
    return (
        f"{name}: {seconds:.0f} s and {megabytes:.0f} MB alone; {watched / seconds:.2f} times"
        f" the time, {watched_megabytes / megabytes:.2f} times the memory;"
        f" checked {steps} steps; the same loss: {losses[0] == losses[1]}"
    )


PLANTS = (("kernel", "pass", "backend"), ("float32", "bfloat16"), ("forward", "backward"))
MEASURES = {
    healthy: list(PRECISION_OF),
    planted: list(map("_".join, itertools.product(*PLANTS))),
    cost: ["llama", "trainer", "resnet", "bert"],
}

if __name__ == "__main__":
    home = Path(sys.argv[1]).absolute()
    for measure, names in MEASURES.items():
        if sys.argv[2:3] in ([], [measure.__name__]):
            pool = ThreadPoolExecutor(1 if measure is cost else 2)
            for line in pool.map(measure, itertools.repeat(home), sys.argv[3:] or names):
                print(line, flush=True)

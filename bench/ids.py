"""How many ids the published bugs of high priority get.

Each program is replayed without its `expect` line, so it is located and minimised as a new hit is.
"""

from __future__ import annotations

import re
import subprocess
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from campaigns import BINARY

ROOT = Path(__file__).resolve().parents[1]


def published() -> dict[str, list[str]]:
    """By each cause's title, the names of its programs."""
    page = (ROOT / "docs" / "causes.md").read_text()
    parts = page.partition("\n## High priority")[2].partition("\n## ")[0].split("\n### ")[1:]
    names = {x.partition("\n")[0]: re.findall(r"corpus/causes/(\S+)\.sfz", x) for x in parts}
    return {title: own for title, own in names.items() if own}


def ids_of(names: list[str]) -> dict[str, str]:
    """By program, the id that it gets in its own pipeline."""
    ids: dict[str, str] = {}
    with tempfile.TemporaryDirectory() as folder:
        by_pipeline: dict[str, list[Path]] = {}
        for name in names:
            text = (ROOT / "corpus" / "causes" / f"{name}.sfz").read_text()
            path = Path(folder, f"{name}.sfz")
            path.write_text(re.sub(r"(?m)^expect .*\n", "", text))
            by_pipeline.setdefault(re.findall(r"expect \S+ in (\S+)", text)[0], []).append(path)
        for pipeline, paths in by_pipeline.items():
            command = [BINARY, "replay", "--device", "cpu", "--pipeline", pipeline, *paths]
            said = subprocess.run(list(map(str, command)), capture_output=True, text=True).stdout
            ids.update(re.findall(r"([^/\n]+)\.sfz\n(?: .*\n)*? +new: (\S+) in ", said))
    return ids


def main() -> None:
    causes = published()
    names = [name for some in causes.values() for name in some]
    with ThreadPoolExecutor(2) as pool:
        ids = {
            k: v for half in pool.map(ids_of, [names[::2], names[1::2]]) for k, v in half.items()
        }
    by_cause = {title: {ids[x] for x in some if x in ids} for title, some in causes.items()}
    for title, own in by_cause.items():
        print(f"{title}: {', '.join(sorted(own)) or 'not shown'}")
    uses = Counter(x for own in by_cause.values() for x in own)
    shown = sum(map(bool, by_cause.values()))
    print(f"\n{shown} causes in {len(ids)} programs have {uses.total()} ids")
    print(f"Ids of more than one cause: {[x for x, count in uses.items() if count > 1]}")


if __name__ == "__main__":
    main()

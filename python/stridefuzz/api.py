"""`stridefuzz check`, for a function or a module that is at hand."""

from __future__ import annotations

import json
import os
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Callable, Sequence, Union

from stridefuzz import command

StrPath = Union[str, "os.PathLike[str]"]

CASE = """import io
import sys
from pathlib import Path

import torch

sys.path.extend({search_path!a})
subject = torch.load({subject!a}, weights_only=False)
saved_inputs = Path({inputs!a}).read_bytes()


def program(*inputs):
    return subject(*inputs)


def make_inputs():
    return [torch.load(io.BytesIO(saved_inputs), weights_only=False)]
"""


@dataclass(frozen=True)
class Finding:
    """One cause. docs/findings.md describes the fields, which are those of summary.json."""

    id: str
    title: str
    severity: str
    pipeline: str
    phase: str
    kind: str
    op: str | None
    stage: str
    condition: str | None
    expected: str
    actual: str
    caveat: bool
    rule: str | None
    repro: Path
    witness: Path | None
    issue: Path | None

    def __str__(self) -> str:
        details = {
            "eager": self.expected,
            self.pipeline: self.actual,
            "fails when": self.condition,
            self.stage: self.rule,
            "repro": self.repro,
            "witness": self.witness,
        }
        lines = [f"  {name}: {value}" for name, value in details.items() if value]
        return "\n".join([f"{self.id} ({self.severity})", f"  {self.title}", *lines])

    def __repr__(self) -> str:
        return f"<Finding {self.id}: {self.severity}>"


class InconsistencyError(AssertionError):
    def __init__(self, findings: list[Finding]) -> None:
        super().__init__(findings)
        self.findings = findings

    def __str__(self) -> str:
        gravest = self.findings[0].repro.read_text(encoding="utf-8")
        return "\n\n".join([*map(str, self.findings), "The first one's repro:", gravest])


def finding_from(entry: dict[str, Any], folder: Path) -> Finding:
    fields = {name: entry[name] for name in Finding.__dataclass_fields__}
    fields.update(
        {name: entry[name] and folder / entry[name] for name in ("repro", "witness", "issue")}
    )
    fields["rule"] = entry["rule"] and "{file}:{line}".format(**entry["rule"])
    return Finding(**fields)


def write_case(subject: Callable[..., Any], inputs: Sequence[Any], folder: Path) -> Path:
    from stridefuzz.pickling import save  # It imports PyTorch, which a pytest plugin should not.

    files = {name: str(folder / f"{name}.pt") for name in ("subject", "inputs")}
    save(subject, files["subject"])
    save(tuple(inputs), files["inputs"])
    case = folder / "case.py"
    case.write_text(CASE.format(search_path=list(map(os.path.abspath, sys.path)), **files))
    return case


def listed(names: StrPath | Sequence[StrPath]) -> list[str]:
    several = [names] if isinstance(names, (str, os.PathLike)) else names
    return [os.fspath(name) for name in several]


def check(
    fn_or_module: Callable[..., Any],
    *example_inputs: Any,
    pipelines: str | Sequence[str] = (),
    imports: StrPath | Sequence[StrPath] = (),
    known: StrPath | None = None,
    out: StrPath | None = None,
) -> list[Finding]:
    """Compares the pipelines with eager, in another process, and returns the gravest cause first.

    `pipelines` defaults to all but `native`. `imports` names the modules or libraries that define
    custom operators and backends. The repros stay in `out`, or else in a new temporary folder.
    """
    folder = Path(tempfile.mkdtemp(prefix="stridefuzz-") if out is None else out).absolute()
    folder.mkdir(parents=True, exist_ok=True)
    options = [f"--import={name}" for name in listed(imports)]
    options += [f"--pipeline={','.join(listed(pipelines))}"] if pipelines else []
    options += [f"--known={os.fspath(known)}"] if known else []
    case = write_case(fn_or_module, example_inputs, folder)
    done = command.run("check", case, "--out", folder, *options)
    if done.returncode == command.INCONCLUSIVE:
        summary = json.loads((folder / "summary.json").read_text(encoding="utf-8"))
        which = "not every pipeline" if summary["valid"] else "no pipeline"
        raise command.StridefuzzError(f"{which} could be compared with eager:{done.stdout}")
    if done.returncode not in (0, 1):
        raise command.StridefuzzError(done.stderr.strip())
    summary = json.loads((folder / "summary.json").read_text(encoding="utf-8"))
    return [finding_from(entry, folder) for entry in summary["findings"]]


def assert_consistent(
    fn_or_module: Callable[..., Any],
    *example_inputs: Any,
    pipelines: str | Sequence[str] = (),
    imports: StrPath | Sequence[StrPath] = (),
    known: StrPath | None = None,
    out: StrPath | None = None,
) -> None:
    """Raises InconsistencyError, which shows a repro, if `check` finds anything."""
    findings = check(
        fn_or_module, *example_inputs, pipelines=pipelines, imports=imports, known=known, out=out
    )
    if findings:
        raise InconsistencyError(findings)

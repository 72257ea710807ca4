"""`stridefuzz check`, for a function or a module that is at hand."""

from __future__ import annotations

import contextlib
import json
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Callable, Iterator, Mapping, Sequence, Union

from stridefuzz import command

StrPath = Union[str, "os.PathLike[str]"]


@dataclass(frozen=True)
class Source:
    """Where the user's code makes the guilty call."""

    file: str
    line: int
    module: str | None

    def __str__(self) -> str:
        return f"{self.file}:{self.line}" + (f", in module {self.module}" if self.module else "")


@dataclass(frozen=True)
class Finding:
    """One cause. Its fields are those of summary.json, in docs/reference/summary.md."""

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
    source: Source | None = None
    workaround: str | None = None
    reach: str | None = None
    law: str | None = None
    kernel: str | None = None
    step: int | None = None
    priority: str = "low"
    priority_reason: str = ""

    def __str__(self) -> str:
        details = {
            "called at": self.source,
            "in the kernel": self.kernel,
            "first seen in step": self.step,
            "avoided if you": self.workaround,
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
    fields["source"] = entry["source"] and Source(**entry["source"])
    return Finding(**fields)


def write_case(subject: Callable[..., Any], examples: Sequence[Any], folder: Path) -> Path:
    """Each example is a pair of arguments and keyword arguments."""
    # They import PyTorch, which a pytest plugin should not.
    from stridefuzz._watch.selection import call_site
    from stridefuzz.case_writer import Call, CaseWriter, plain_prelude

    calls = [Call(*example) for example in examples]
    if any(call.form() != calls[0].form() for call in calls):
        raise command.StridefuzzError("all examples must have the same arguments and keywords")
    writer = CaseWriter(folder)
    writer.write(subject, calls[0], call_site(), plain_prelude(writer.data))
    for call in calls:
        writer.add(call.inputs())
    return writer.path


def as_example(given: Any) -> tuple[Sequence[Any], Mapping[str, Any]]:
    if isinstance(given, Mapping):
        return (), dict(sorted(given.items()))
    return given if isinstance(given, (tuple, list)) else (given,), {}


def listed(names: StrPath | Sequence[StrPath]) -> list[str]:
    several = [names] if isinstance(names, (str, os.PathLike)) else names
    return [os.fspath(name) for name in several]


def options_for(
    pipelines: str | Sequence[str],
    imports: StrPath | Sequence[StrPath],
    options: Mapping[str, Any] | None,
    **others: Any,
) -> list[str]:
    words = [f"--import={name}" for name in listed(imports)]
    words += [f"--pipeline={','.join(listed(pipelines))}"] if pipelines else []
    words += [f"--option={name}={value}" for name, value in (options or {}).items()]
    return words + [f"--{name}={value}" for name, value in others.items() if value is not None]


def folder_for(out: StrPath | None) -> Path:
    folder = Path(tempfile.mkdtemp(prefix="stridefuzz-") if out is None else out).absolute()
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def findings_of(done: subprocess.CompletedProcess[str], folder: Path) -> list[Finding]:
    if done.returncode not in (0, 1, command.INCONCLUSIVE):
        raise command.StridefuzzError(done.stderr.strip())
    summary = json.loads((folder / "summary.json").read_text(encoding="utf-8"))
    if done.returncode == command.INCONCLUSIVE:
        which = "not every pipeline" if summary["valid"] else "no pipeline"
        report = done.stdout or f"\n{done.stderr}"
        raise command.StridefuzzError(f"{which} could be compared with eager:{report}")
    return [finding_from(entry, folder) for entry in summary["findings"]]


def check(
    fn_or_module: Callable[..., Any],
    *example_inputs: Any,
    examples: Sequence[Any] = (),
    pipelines: str | Sequence[str] = (),
    imports: StrPath | Sequence[StrPath] = (),
    known: StrPath | None = None,
    out: StrPath | None = None,
    options: Mapping[str, Any] | None = None,
    timeout: float | str | None = None,
    memory: int | None = None,
    **example_keywords: Any,
) -> list[Finding]:
    """Compares the pipelines with eager, in another process, and returns the gravest cause first.

    Further `examples`, each a tuple of arguments or a dict of keywords, make sizes dynamic.
    `pipelines` defaults to all but `native`. `imports` names the modules or libraries that define
    custom operators and backends. The repros stay in `out`, or else in a new temporary folder.
    """
    folder = folder_for(out)
    has_own = example_inputs or example_keywords or not examples
    own = [(example_inputs, as_example(example_keywords)[1])] if has_own else []
    case = write_case(fn_or_module, [*own, *map(as_example, examples)], folder)
    words = options_for(pipelines, imports, options, known=known, timeout=timeout, memory=memory)
    return findings_of(command.run("check", case, "--out", folder, *words), folder)


def assert_consistent(
    fn_or_module: Callable[..., Any], *example_inputs: Any, **keywords: Any
) -> None:
    """Runs check(). A finding raises InconsistencyError, which shows a repro."""
    findings = check(fn_or_module, *example_inputs, **keywords)
    if findings:
        raise InconsistencyError(findings)


def local_errors(call: Callable[[], Any]) -> list[dict[str, Any]]:
    """Measures each graph and kernel that `call` compiles and runs, and then its backward."""
    from stridefuzz._local import measure, whole_call

    return whole_call.local_errors(call, measure.Screen())


@contextlib.contextmanager
def watch(
    *,
    pipelines: str | Sequence[str] = (),
    imports: StrPath | Sequence[StrPath] = (),
    known: StrPath | None = None,
    out: StrPath | None = None,
    options: Mapping[str, Any] | None = None,
    timeout: float | str | None = None,
    memory: int | None = None,
    share: int | None = None,
) -> Iterator[list[Finding]]:
    """Checks the compiled calls in the block, or else its outermost module calls.

    As the block ends, findings raise InconsistencyError, and are put in the list that this gives.
    An error in the block goes on its way after the check, whose findings are then printed.
    """
    from stridefuzz._watch.hosting import Host

    folder = folder_for(out)
    words = options_for(
        pipelines, imports, options, known=known, timeout=timeout, memory=memory, share=share
    )
    findings: list[Finding] = []
    host = Host("--out", folder, *words)
    try:
        yield findings
    except BaseException:
        done = host.finish()
        print(done.stderr, file=sys.stderr)
        with contextlib.suppress(command.StridefuzzError):
            findings += findings_of(done, folder)
        raise
    findings += findings_of(host.finish(), folder)
    if findings:
        raise InconsistencyError(findings)

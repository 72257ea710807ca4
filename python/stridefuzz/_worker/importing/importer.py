"""Opens a user's case file: its recordings, and the source that its repros hold."""

from __future__ import annotations

import ast
import inspect
import sys
import textwrap
import traceback
from pathlib import Path
from typing import Any, Sequence

from stridefuzz import harness as harness_module
from stridefuzz._worker.importing.confinement import confine
from stridefuzz._worker.importing.recording import record
from stridefuzz._worker.operators.operator_facts import facts_by_name
from stridefuzz._worker.running.case import HARNESS, load_file, read_source
from stridefuzz._worker.serving.prerequisites import source_that_sets_variables
from stridefuzz.harness import Harness

CASE_FUNCTIONS = ("program", "make_inputs", "make_tangents")


def source_without(source: str, functions: Sequence[str], variables: Sequence[str]) -> str:
    """The source without those definitions, and without its `if __name__ == "__main__"`."""
    lines = source.split("\n")
    for node in reversed(ast.parse(source).body):
        is_main = isinstance(node, ast.If) and "'__main__'" in ast.dump(node.test)
        is_function = isinstance(node, ast.FunctionDef) and node.name in functions
        targets = node.targets if isinstance(node, ast.Assign) else []
        if is_main or is_function or any(getattr(x, "id", "") in variables for x in targets):
            first = min(part.lineno for part in [node, *getattr(node, "decorator_list", [])])
            del lines[first - 1 : node.end_lineno]
    return "\n".join(lines).strip() + "\n"


def finding_neighbours(path: str) -> str:
    """Source by which a repro, which lies elsewhere, finds the modules beside the file too."""
    folder = Path(path).parent
    beside = {entry.name.partition(".")[0] for entry in folder.iterdir()} & sys.modules.keys()
    origins = (getattr(sys.modules[name], "__spec__", None) for name in beside)
    if not any(folder in Path(x.origin or folder / x.name).parents for x in origins if x):
        return ""
    return f"import sys\n\nsys.path.insert(0, {str(folder)!r})\n\n"


def with_preamble(source: str, preamble: str) -> str:
    tree = ast.parse(source).body
    futures = [x for x in tree if isinstance(x, ast.ImportFrom) and x.module == "__future__"]
    lines, at = source.split("\n"), max((x.end_lineno or 0 for x in futures), default=0)
    return "\n".join([*lines[:at], *preamble.split("\n")[:-1], *lines[at:]])


def describe_error(error: BaseException, path: str) -> str:
    lines = [f.lineno for f in traceback.extract_tb(error.__traceback__) if f.filename == path]
    if isinstance(error, SyntaxError) and not lines:
        return f"{error.lineno or 1}: SyntaxError: {error.msg}"
    return (f"{lines[-1]}:" if lines else "") + f" {type(error).__name__}: {error}"


def source_of_harness() -> str:
    """In one function, so that its names meet none of the user's."""
    body = textwrap.indent(inspect.getsource(harness_module), "    ")
    return (
        f"\n\ndef make_harness():\n{body}\n    return Harness(globals())\n"
        f"\n\n{HARNESS} = make_harness()\n"
    )


def traits_of(names: dict[str, Any]) -> dict[str, bool]:
    """CaseTraits in fuzz/workers/python_runner.h."""
    harness: Harness = names[HARNESS]
    traits = {
        "is_model": bool(harness.parameters),
        "is_random": harness.is_random,
        "has_objects": harness.has_objects or "call_context" in names,
        "has_wrapper": harness.has_wrapper,
        "changes_state": any(harness.paths.values()),
    }
    changed = [path for path, is_set in harness.paths.items() if is_set]
    traits["changes_only_buffers"] = bool(changed) and all(x[-2] == "_buffers" for x in changed)
    return {**traits, "has_harness": any(traits.values()) or bool(harness.memory)}


def import_case(path: str, is_confined: bool) -> dict[str, Any]:
    if is_confined:
        confine(path)
    try:
        names = load_file(path)
        bindings = range(len(names["make_inputs"]()))
        recordings = [record(names, binding) for binding in bindings]
        traits = traits_of(names)
        # A model's recording is costly, and is seldom explained by a construct.
        with_constructs = [record(names, i, True) for i in bindings if not traits["is_model"]]
    except (Exception, SystemExit) as error:
        return {"error": describe_error(error, path)}
    source = with_preamble(
        read_source(path), source_that_sets_variables() + finding_neighbours(path)
    )
    ops = {op for x in recordings + with_constructs for op in x["ops"]}
    # Only loading the model is sure to define a custom operator.
    prelude = all(op.startswith("aten.") for op in ops) and names.get("stridefuzz_prelude")
    return {
        "recordings": recordings,
        "with_constructs": with_constructs,
        "traits": traits,
        "operators": facts_by_name(ops),
        "source": source_without(source, ["make_harness"], [HARNESS])
        + names["stridefuzz_additions"],
        "harness": source_of_harness(),
        "prelude": prelude or source_without(source, [*CASE_FUNCTIONS, "make_harness"], [HARNESS]),
    }

"""Records the dispatcher calls of a user's case file, from which the oracle builds programs."""

from __future__ import annotations

import ast
import contextlib
import sys
import traceback
from pathlib import Path
from typing import Any, Sequence
from unittest import mock

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode, _disable_current_modes
from torch.utils._pytree import tree_map_only

from stridefuzz._worker.case import (
    MADE_ONCE,
    as_list,
    leaves_of,
    load_file,
    parameters_in,
    read_source,
)
from stridefuzz._worker.facts import facts_by_role, few_values
from stridefuzz._worker.operator_facts import facts_by_name
from stridefuzz._worker.region_importer import RegionImporter
from stridefuzz._worker.spelling import Name, arguments_text
from stridefuzz._worker.tensors import Snapshot, without_subclass

CASE_FUNCTIONS = ("program", "make_inputs", "make_tangents")


class Recorder(TorchDispatchMode):
    """Writes a statement for each call. A tensor from elsewhere becomes a further input."""

    def __init__(self, inputs: Sequence[Any], captures: bool) -> None:
        super().__init__()
        self.captures = captures
        # One that autograd has a history for is no source of gradients.
        self.inputs = [
            Snapshot.of(x.detach() if getattr(x, "grad_fn", None) else x) for x in inputs
        ]
        # Each tensor is held, so that its id is not used again.
        self.names = {id(x): (Name(f"x{i}"), x) for i, x in enumerate(inputs)}
        self.names_outside: list[dict[int, tuple[Name, Tensor]]] = []  # Of each open region.
        self.statements: list[str] = []
        self.ops: set[str] = set()
        self.results = 0
        self.after_break = False
        self.last_is_factory = False

    def name_of(self, x: Tensor) -> Name:
        if id(x) not in self.names:
            self.names[id(x)] = (Name(f"x{len(self.inputs)}"), x)
            self.inputs.append(Snapshot.of(x))
            for outside in self.names_outside:
                outside[id(x)] = self.names[id(x)]
        return self.names[id(x)][0]

    def note_break(self, *_: Any, **__: Any) -> None:
        self.after_break = True

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        named = tree_map_only(Tensor, self.name_of, (args, kwargs or {}))
        result = op(*args, **(kwargs or {}))
        # A number that Python got is a constant of the later calls.
        matters = op._schema.is_mutable or any(isinstance(y, Tensor) for y in as_list(result))
        if not matters or op is torch.ops.aten.lift_fresh.default:
            return result
        if op is torch.ops.aten.detach.default and self.last_is_factory:
            self.names[id(result)] = (named[0][0], result)  # Python's doing, under any mode.
            return result
        self.last_is_factory = not any(isinstance(x, Tensor) for x in as_list(args))
        is_captured = self.captures and torch.Tag.dynamic_output_shape in op.tags
        self.add(str(op), named, result, self.marks() + " captured" * is_captured)
        self.ops.add(str(op))
        return result

    def add_delimiter(self, op: str, args: Any, kwargs: dict[str, Any], results: Any) -> None:
        with _disable_current_modes():
            named = tree_map_only(Tensor, self.name_of, (args, kwargs))
        self.last_is_factory = False
        part = op.rpartition(".")[2]
        if part == "begin":
            self.names_outside.append(dict(self.names))
        else:  # A block's names end with it, also those that a write gave to a tensor outside.
            self.names = dict(self.names_outside.pop() if part == "end" else self.names_outside[-1])
        self.add(op, named, results, self.marks() if part == "begin" else "")

    def tensors_in_scope(self) -> list[Tensor]:
        return [x for _, x in self.names.values() if isinstance(x, Tensor)]

    def marks(self) -> str:
        return " after_break" * self.after_break + " no_grad" * (not torch.is_grad_enabled())

    def add(self, op: str, named: Any, result: Any, marks: str) -> None:
        names = []
        for y in as_list(result):
            names.append(Name(f"v{self.results}"))
            self.names[id(y)] = (names[-1], y)
            self.results += 1
        comma = "," if isinstance(result, (tuple, list)) else ""
        self.statements.append(f"{', '.join(names)}{comma} = {op}({arguments_text(*named)}){marks}")
        self.after_break = False


class KeepContiguous(TorchFunctionMode):
    """Python skips this call for a contiguous tensor, but a tracer may think it needed."""

    def __torch_function__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        op = torch.ops.aten.contiguous.default if op is Tensor.contiguous else op
        return op(*args, **(kwargs or {}))


def outputs_of(result: Any) -> list[Tensor]:
    outputs = leaves_of(result)
    if not outputs or not all(isinstance(y, Tensor) for y in outputs):
        kinds = ", ".join(type(y).__name__ for y in outputs) or "nothing"
        raise TypeError(f"program() must return tensors, not {kinds}")
    return outputs


def record(names: dict[str, Any], binding: int, with_constructs: bool = False) -> dict[str, Any]:
    """With constructs, it keeps what only a compiler takes: regions, subclasses and capturing."""
    outputs = outputs_of(names["program"](*names["make_inputs"]()[binding]))
    tensors = {"output": [Snapshot.of(y if y.grad_fn else y.detach()) for y in outputs]}
    if "make_tangents" in names:
        tensors["gradient"] = [Snapshot.of(t) for t in names["make_tangents"](*outputs)]

    given = names["make_inputs"]()[binding]
    inputs = list(map(without_subclass, given)) if with_constructs else given
    captures = with_constructs and torch._dynamo.config.capture_dynamic_output_shape_ops
    recorder = Recorder(inputs, captures)
    regions = RegionImporter(recorder.add_delimiter, recorder.tensors_in_scope)
    stand_ins = regions.in_place_of_pytorchs(names) if with_constructs else contextlib.nullcontext()
    breaks = mock.patch("torch._dynamo.graph_break", recorder.note_break)
    try:
        # Without autograd's keys, a composite operator reaches the recorder whole.
        with stand_ins, breaks, torch._C._AutoDispatchBelowAutograd(), KeepContiguous(), recorder:
            returned = outputs_of(names["program"](*inputs))
        statements = recorder.statements + [f"output {recorder.name_of(y)}" for y in returned]
    except Exception:  # It needs autograd, so only the case as written can be checked.
        statements = []
    tensors.update(value=recorder.inputs, input=recorder.inputs[: len(inputs)])
    facts = facts_by_role(tensors, with_data=True)
    for i, (fact, x) in enumerate(zip(facts["value"], recorder.inputs) if with_constructs else ()):
        if fact and x:
            is_subclass = i < len(inputs) and inputs[i] is not given[i]
            fact.update(is_subclass=is_subclass, among=few_values(x))
    return {
        "statements": "\n".join(statements),
        "facts": facts,
        "ops": sorted(recorder.ops),
        "device": outputs[0].device.type,
        "parameters": len(parameters_in(names)),
    }


def source_without(source: str, functions: Sequence[str]) -> str:
    """Also without its `if __name__ == "__main__"`."""
    lines = source.split("\n")
    for node in reversed(ast.parse(source).body):
        is_main = isinstance(node, ast.If) and "'__main__'" in ast.dump(node.test)
        if is_main or (isinstance(node, ast.FunctionDef) and node.name in functions):
            first = min(part.lineno for part in [node, *getattr(node, "decorator_list", [])])
            del lines[first - 1 : node.end_lineno]
    return "\n".join(lines).strip() + "\n"


def with_neighbours(source: str, path: str) -> str:
    """So that a repro, which lies elsewhere, finds the modules beside the file too."""
    folder = Path(path).parent
    beside = {entry.name.partition(".")[0] for entry in folder.iterdir()} & sys.modules.keys()
    origins = (getattr(sys.modules[name], "__spec__", None) for name in beside)
    if not any(folder in Path(x.origin or folder / x.name).parents for x in origins if x):
        return source
    tree = ast.parse(source).body
    futures = [x for x in tree if isinstance(x, ast.ImportFrom) and x.module == "__future__"]
    lines, at = source.split("\n"), max((x.end_lineno or 0 for x in futures), default=0)
    finding = ["import sys", "", f"sys.path.insert(0, {str(folder)!a})", ""]
    return "\n".join([*lines[:at], *finding, *lines[at:]])


def describe_error(error: BaseException, path: str) -> str:
    lines = [f.lineno for f in traceback.extract_tb(error.__traceback__) if f.filename == path]
    if isinstance(error, SyntaxError) and not lines:
        return f"{error.lineno or 1}: SyntaxError: {error.msg}"
    return (f"{lines[-1]}:" if lines else "") + f" {type(error).__name__}: {error}"


def import_case(path: str) -> dict[str, Any]:
    try:
        names = load_file(path)
        for function in CASE_FUNCTIONS[:2]:
            if not callable(names.get(function)):
                raise NameError(f"a case file must define {function}()")
        bindings = names["make_inputs"]()
        is_list = isinstance(bindings, (list, tuple)) and len(bindings) > 0
        if not is_list or not all(isinstance(inputs, (list, tuple)) for inputs in bindings):
            raise TypeError("make_inputs() must return a list of argument tuples")
        recordings = [record(names, binding) for binding in range(len(bindings))]
        # A model's recording is costly, and is seldom explained by a construct.
        is_small = not parameters_in(names)
        with_constructs = [record(names, i, True) for i in range(len(bindings)) if is_small]
    except (Exception, SystemExit) as error:
        return {"error": describe_error(error, path)}
    source = with_neighbours(read_source(path), path)
    return {
        "recordings": recordings,
        "with_constructs": with_constructs,
        "operators": facts_by_name({op for x in recordings + with_constructs for op in x["ops"]}),
        "source": source_without(source, ()) + MADE_ONCE * ("inputs_made_once" in names),
        "prelude": source_without(source, CASE_FUNCTIONS),
    }

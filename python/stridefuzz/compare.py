"""Lays eager's observations beside a pipeline's, for the oracle to judge."""

from __future__ import annotations

import dataclasses
import functools
import math
from typing import Any, Callable, Sequence

import torch
from torch import Tensor

from stridefuzz.case import Case, Function
from stridefuzz.observe import Observation, observe
from stridefuzz.pipelines import Pipeline
from stridefuzz.reference import reference_runs
from stridefuzz.tensors import Snapshot


def numbers(values: Tensor) -> Tensor:
    values = torch.view_as_real(values.resolve_conj()) if values.is_complex() else values
    return values.flatten().double()


def as_json(values: Tensor) -> list[float | str]:
    return [x if math.isfinite(x) else str(x) for x in numbers(values).tolist()]


def differ(left: Snapshot | None, right: Snapshot | None, negligible: float = 0) -> bool:
    """Whether both have values, of one shape, that are worth sending."""
    if not left or not right or left.values is None or right.values is None:
        return False
    a, b = left.values, right.values
    if a.shape != b.shape or a.dtype != b.dtype or torch.equal(a, b):
        return False
    a, b = numbers(a), numbers(b)
    limit = negligible * min(1.0, float(a.nan_to_num(0, 0, 0).abs().max()))
    return not torch.allclose(a, b, rtol=0, atol=limit, equal_nan=True)


def metadata_by_role(seen: Observation) -> dict[str, list[dict[str, Any] | None]]:
    """Adds `alias`: the number of the first tensor that has the same storage."""
    described: dict[str, list[dict[str, Any] | None]] = {}
    for role, snapshots in seen.tensors.items():
        earlier = seen.tensors["input"] if role == "output" else []
        first: dict[int, int] = {}
        row: list[dict[str, Any] | None] = []
        for number, x in enumerate([*earlier, *snapshots]):
            shares = x is not None and role != "gradient" and 0 not in x.metadata["sizes"]
            alias = first.setdefault(x.storage._cdata, number) if x and shares else number
            row.append({**x.metadata, "alias": alias} if x else None)
        described[role] = row[len(earlier) :]
    return described


def add_ranges(described: list[dict[str, Any] | None], snapshots: list[Snapshot | None]) -> None:
    """The minimiser needs them to replace a value by an input with the same kind of data."""
    for metadata, x in zip(described, snapshots):
        if metadata and x and x.values is not None and x.values.numel():
            metadata["range"] = [float(end) for end in numbers(x.values).nan_to_num().aminmax()]


def fill_absent_gradients(left: Observation, right: Observation) -> None:
    """No gradient and a gradient of zeros mean the same."""
    ours, theirs = left.tensors.get("gradient", []), right.tensors.get("gradient", [])
    for index, (our, their) in enumerate(zip(ours, theirs)):
        if our is None and their is not None and their.values is not None:
            ours[index] = dataclasses.replace(their, values=torch.zeros_like(their.values))


def differing_values(
    eager: Observation,
    traced: Observation,
    references: Callable[[], list[Observation]],
    negligible: float,
) -> list[dict[str, Any]]:
    def values_at(seen: Observation, role: str, index: int) -> list[float | str]:
        snapshot = seen.tensors[role][index]
        return as_json(snapshot.values) if snapshot and snapshot.values is not None else []

    return [
        {
            "role": role,
            "index": index,
            "eager": values_at(eager, role, index),
            "traced": values_at(traced, role, index),
            "references": [values_at(run, role, index) for run in references()],
        }
        for role, snapshots in traced.tensors.items()
        for index, (ours, theirs) in enumerate(zip(eager.tensors[role], snapshots))
        if differ(ours, theirs, negligible)
    ]


def reseed(seed: int, inputs: Sequence[Tensor]) -> None:
    torch.default_generator.manual_seed(seed)
    if any(x.is_cuda for x in inputs):
        torch.cuda.manual_seed(seed)


def compare(
    case: Case, binding: int, pipeline: Pipeline, prepared: Function, negligible: float
) -> dict[str, Any]:
    def run(stage: str, way: Pipeline, program: Function, seed: int) -> Observation:
        inputs = case.make_inputs()[binding]  # Anew each time, since a run may write to them.
        reseed(seed, inputs)
        return observe(Observation(stage), way, program, inputs, case.make_tangents)

    eager = run("eager", Pipeline(), case.program, seed=1)
    if eager.error:
        return {"invalid": eager.error}
    # With another seed, so that a program which draws random numbers does not repeat.
    again = run("eager", Pipeline(), case.program, seed=2)
    repeats = not again.error and not any(
        differ(first, second)
        for role, snapshots in eager.tensors.items()
        for first, second in zip(snapshots, again.tensors[role])
    )
    traced = run("pipeline", pipeline, prepared, seed=1)
    fill_absent_gradients(eager, traced)
    fill_absent_gradients(traced, eager)

    @functools.lru_cache(maxsize=None)
    def references() -> list[Observation]:
        runs = reference_runs(eager, case, binding)
        for reference in runs:
            fill_absent_gradients(reference, eager)
        return runs

    eager_metadata = metadata_by_role(eager)
    add_ranges(eager_metadata["value"], eager.tensors["value"])
    return {
        "repeats": repeats,
        "error": traced.error,
        "eager": eager_metadata,
        "traced": metadata_by_role(traced),
        "values": differing_values(eager, traced, references, negligible) if repeats else [],
    }


def compare_bindings(case: Case, pipeline: Pipeline, negligible: float) -> list[dict[str, Any]]:
    prepared = pipeline.prepare(case.program)
    bindings = range(len(case.make_inputs()))
    return [compare(case, binding, pipeline, prepared, negligible) for binding in bindings]

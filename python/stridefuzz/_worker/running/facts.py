"""Snapshots as the oracle is told of them. oracle/compare/observation.h describes each field."""

from __future__ import annotations

import itertools
import math
from typing import Any, Dict, List, Optional

import torch
from torch import Tensor

from stridefuzz._worker.running.tensors import Snapshot, unexpanded

Facts = Optional[Dict[str, Any]]
Snapshots = List[Optional[Snapshot]]
MOST_VALUES = 8
MOST_LOOKED_AT = 4096


def numbers(values: Tensor) -> Tensor:
    if values.is_complex():
        # Nothing says which part of a complex number is infinite, and which is NaN.
        parts = torch.view_as_real(values.resolve_conj())
        values = parts.where(values.isfinite()[..., None], torch.nan)
    return values.flatten().double()


def kind_of_data(x: Snapshot) -> dict[str, Any]:
    """The minimiser needs it to replace a value by an input like it."""
    if x.values is None:
        # On the mock GPU it may be an index, and on a real one zeros are the safe ones.
        return {"range": [0, 0]} if x.metadata["dtype"] == "int64" else {}
    if not x.values.numel():
        return {}
    is_ordered = x.values.dtype in (torch.float32, torch.int64) and not x.values.isnan().any()
    ends = torch.stack(x.values.aminmax()) if is_ordered else x.values  # It spares a wide copy.
    facts: dict[str, Any] = {"range": [float(n) for n in numbers(ends).nan_to_num().aminmax()]}
    if x.values.dtype == torch.int64:
        own = unexpanded(x.values, x.metadata["geometry"]["strides"])
        facts["distinct"] = 1 < x.values.unique().numel() == own.numel()
    return facts


def few_values(x: Snapshot) -> list[str]:
    """Those that look chosen: a few round or non-finite floats, or the span of narrow integers."""
    if x.values is None or x.values.is_complex() or not 0 < x.values.numel() <= MOST_LOOKED_AT:
        return []
    if not x.values.is_floating_point():
        # An int64 may be an index, which is given a bound instead.
        distinct = [] if x.values.dtype == torch.int64 else x.values.long().unique().tolist()
        return list(map(str, distinct[:: len(distinct) // MOST_VALUES + 1]))
    numbers = {repr(number): number for number in x.values.flatten().tolist()}.values()
    rounded = [float(f"{number:.3g}") for number in numbers]
    are_round = all(x != x or math.isclose(x, y, rel_tol=1e-7) for x, y in zip(numbers, rounded))
    return list(map(str, rounded)) if are_round and len(rounded) <= MOST_VALUES else []


def layout_differences(
    eager: dict[str, list[Facts]], traced: dict[str, list[Facts]], fields: list[str]
) -> set[tuple[str, int, str]]:
    """Each has its role, its index and what both sides have. Only outputs must be as many."""
    found = set()
    for role, row in traced.items():
        own = eager[role][: None if role == "output" else len(row)]
        absent: Facts = {}
        for index, pair in enumerate(itertools.zip_longest(own, row, fillvalue=absent)):
            ours, theirs = (x and [x[field] for field in fields] for x in pair)
            if ours != theirs:
                found.add((role, index, repr((ours, theirs))))
    return found


def facts_by_role(tensors: dict[str, Snapshots], with_data: bool = False) -> dict[str, list[Facts]]:
    described: dict[str, list[Facts]] = {}
    for role, snapshots in tensors.items():
        earlier = tensors["input"] if role == "output" else []
        first: dict[int, int] = {}
        row: list[Facts] = []
        for number, x in enumerate([*earlier, *snapshots]):
            shares = (
                x is not None and role != "gradient" and 0 not in x.metadata["geometry"]["sizes"]
            )
            alias = first.setdefault(x.storage._cdata, number) if x and shares else number
            data = kind_of_data(x) if x and with_data and role == "value" else {}
            row.append({**x.metadata, **data, "alias": alias} if x else None)
        described[role] = row[len(earlier) :]
    return described

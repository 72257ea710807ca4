"""Lists the writes that reach an element twice, or memory that the same call reads."""

from __future__ import annotations

import collections
from typing import Any, Iterable

import torch
from torch import Tensor

from stridefuzz._worker.operators.operator_facts import by_name, written_operands
from stridefuzz._worker.running.case import as_list
from stridefuzz._worker.running.observe import Observation
from stridefuzz._worker.running.pipeline import Interposer
from stridefuzz._worker.running.tensors import is_strided

aten = torch.ops.aten

PUTS = {aten.put, aten.put_}
SCATTERS = {aten.scatter, aten.scatter_}
INDEX_COPIES = {aten.index_copy, aten.index_copy_}
INDEX_PUTS = {aten.index_put, aten.index_put_, aten._index_put_impl_, aten._unsafe_index_put}
INDEXED_WRITES = PUTS | SCATTERS | INDEX_COPIES | INDEX_PUTS


def addresses(x: Tensor) -> Tensor:
    count = x.untyped_storage().nbytes() // x.element_size()
    every = torch.arange(count) * x.element_size()
    return every.as_strided(x.shape, x.stride(), x.storage_offset())


def writes_over_itself(target: Tensor, operands: list[Any]) -> bool:
    written = addresses(target)
    read = [
        addresses(x)
        for x in operands
        if isinstance(x, Tensor) and x.untyped_storage()._cdata == target.untyped_storage()._cdata
    ]
    return written.unique().numel() < written.numel() or any(
        not torch.equal(other, written) and torch.isin(other, written).any() for other in read
    )


def writes_an_index_twice(op: Any, given: dict[str, Any], source: Tensor) -> bool:
    """Counts the writes to each element, with the operator's accumulating form."""
    zeros, ones = (torch.zeros_like(x, dtype=torch.float32) for x in (given["self"], source))
    ones += 1
    if op in INDEX_PUTS:
        counts = aten.index_put(zeros, given["indices"], ones, True)
    elif op in PUTS:
        counts = aten.put(zeros, given["index"], ones, True)
    else:
        add = aten.scatter_add if op in SCATTERS else aten.index_add
        counts = add(zeros, given["dim"], given["index"], ones)
    return bool((counts > 1).any())


class RaceRecorder(Interposer):
    """Race in oracle/compare/observation.h describes what it records."""

    def __init__(self) -> None:
        super().__init__()
        self.races: list[tuple[dict[str, Any], set[int]]] = []  # With the storages written to.
        self.held: list[Any] = []  # So that no address is used again.
        self.sources: dict[int, set[int]] = collections.defaultdict(set)

    def storages(self, tensors: Iterable[Any]) -> set[int]:
        found = [x.untyped_storage() for x in tensors if isinstance(x, Tensor) and is_strided(x)]
        self.held.extend(found)
        return {x._cdata for x in found}

    def upstream_of(self, storages: set[int]) -> set[int]:
        found, new = set(storages), storages
        while new:
            new = {source for x in new for source in self.sources[x]} - found
            found |= new
        return found

    def described(self, seen: Observation, parameters: Iterable[Any]) -> list[dict[str, Any]]:
        """Each race, with the tensors that it flows into, and the gradients of its sources."""
        rows = {
            role: [{x.storage._cdata} if x else set() for x in row]
            for role, row in seen.tensors.items()
        }
        primals = [*rows.get("value", []), *(self.storages([p]) for p in parameters)]
        upstream = {role: list(map(self.upstream_of, row)) for role, row in rows.items()}

        def sites_reached(written: set[int]) -> list[dict[str, Any]]:
            sources = self.upstream_of(written)
            return [
                {"role": role, "index": i}
                for role, row in upstream.items()
                for i, found in enumerate(row)
                if found & written or (role == "gradient" and primals[i] & sources)
            ]

        return [{**race, "reaches": sites_reached(written)} for race, written in self.races]

    def call(self, op: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        given = by_name(op, args, kwargs)
        races = []
        source = next((given[key] for key in ("values", "src", "source") if key in given), None)
        if (
            op.overloadpacket in INDEXED_WRITES
            and isinstance(source, Tensor)
            and not (given.get("accumulate") or given.get("reduce"))
            and writes_an_index_twice(op.overloadpacket, given, source)
        ):
            is_uniform = bool((source == source.flatten()[0]).all())
            races.append({"op": str(op), "by_index": True, "writes_one_number": is_uniform})
        result = op(*args, **kwargs)
        changes_elements = op._schema.is_mutable and torch.Tag.inplace_view not in op.tags
        if (
            changes_elements
            and isinstance(result, Tensor)
            and is_strided(result)
            and writes_over_itself(result, as_list(args))
        ):
            is_uniform = op is aten.copy_.default and given["src"].numel() == 1
            races.append({"op": str(op), "by_index": False, "writes_one_number": is_uniform})
        operands = self.storages(as_list(list(given.values())))
        written = self.storages(written_operands(op, args, kwargs))
        written |= self.storages(as_list(result)) - operands
        for storage in written:
            self.sources[storage] |= operands
        self.races.extend((race, written) for race in races)
        return result

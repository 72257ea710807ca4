"""Which of several equal keys a sort or a selection names is left open, unless it is `stable`.

The order of all that `topk` gives with `sorted=False` is left open too, and so is the index of a
max pooling's window that holds only padding.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from stridefuzz._worker.operators.operator_facts import by_name
from stridefuzz._worker.running.case import as_list
from stridefuzz._worker.running.pipeline import Interposer
from stridefuzz._worker.running.tensors import Snapshot, laid_out_like, whole_storage

aten = torch.ops.aten
# Their last result holds indices along `dim`. Those of max and argmax are promised to be the first.
SELECTIONS = {aten.sort, aten.argsort, aten.topk, aten.kthvalue}
SELECTIONS |= {aten.median, aten.nanmedian, aten.mode}
POOLINGS = {aten.max_pool2d_with_indices, aten.max_pool3d_with_indices}


def groups_of(keys: Tensor, random: torch.Generator) -> tuple[Tensor, Tensor]:
    """For each key of each row: a number that its equals share, and the index of the next of them.

    Going from next to next leads round all the equals, in a random order.
    """
    shuffle = torch.randperm(keys.size(1), generator=random)
    ranked, order = keys[:, shuffle].sort(stable=True)
    order, previous = shuffle[order], ranked.roll(1, 1)
    starts = (ranked != previous) & ~(ranked.isnan() & previous.isnan())
    starts[:, 0] = True
    places = torch.arange(keys.size(1))
    first = (places * starts).cummax(1).values
    following = order.gather(1, first.where(starts.roll(-1, 1), places + 1))
    return order.scatter(1, order, first), order.scatter(1, order, following)


def times_named(rows: Tensor, indices: Tensor, length: int) -> Tensor:
    _, which, counts = (rows * length + indices).unique(return_inverse=True, return_counts=True)
    times: Tensor = counts[which]
    return times


@dataclass
class Selection:
    """One call's indices. The last two fields are laid out as their storage is."""

    held: Any  # That storage, so that its address is not used again.
    groups: Tensor
    rows: Tensor  # Of `groups`. -1 where the storage holds something else.
    indices: Tensor


class Ties(Interposer):
    """Lists the ties. With a seed, it also settles each in another way than eager does."""

    sees_inside_wrappers = True

    def __init__(self, seed: int = 0) -> None:
        super().__init__()
        self.moves, self.random = seed > 0, torch.Generator().manual_seed(seed)
        self.selections: dict[int, Selection] = {}
        self.has_open_order = False

    def call(self, op: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        given = by_name(op, args, kwargs)
        if op.overloadpacket in POOLINGS:
            result = op(*args, **kwargs)
            self.note_empty_windows(op, given, result[1])
            return result
        is_open = op.overloadpacket in SELECTIONS and not given.get("stable")
        has_dim = any(x.name == "dim" for x in op._schema.arguments)
        if not is_open or not has_dim or given["self"].numel() < 2:
            return op(*args, **kwargs)
        dim = given.get("dim", -1)
        keys = given["self"].to("cpu", copy=True).movedim(dim, -1)
        result = op(*args, **kwargs)
        groups, following = groups_of(keys.reshape(-1, keys.size(-1)), self.random)
        indices = as_list(result)[-1]
        if indices.numel() and (following != torch.arange(keys.size(-1))).any():
            by_row = (indices if indices.dim() == keys.dim() else indices.unsqueeze(dim)).movedim(
                dim, -1
            )
            self.note(by_row, groups, following)
        if not given.get("sorted", True):
            self.has_open_order = True
            for y in result if self.moves else ():
                y.copy_(y.roll(1, dim))
        return result

    def note_empty_windows(self, op: Any, given: dict[str, Any], indices: Tensor) -> None:
        pooling = op.overloadpacket.default
        zeros = torch.zeros_like(given["self"], dtype=torch.float32)
        window = {x.name: given[x.name] for x in pooling._schema.arguments[1:] if x.name in given}
        is_empty = pooling(zeros, **window)[0].isinf()
        self.has_open_order |= bool(is_empty.any())
        if self.moves:
            # The backward is safe with both of these: it skips an index of -1.
            indices.copy_(torch.where(indices == 0, -1, 0).where(is_empty, indices))

    def note(self, by_row: Tensor, groups: Tensor, following: Tensor) -> None:
        self.has_open_order = True
        if self.moves:
            moved = following.gather(1, by_row.cpu().reshape(len(groups), -1))
            by_row.copy_(moved.view(by_row.shape))
        memory = whole_storage(by_row, torch.int64)
        rows = torch.full_like(memory, -1)
        numbers = torch.arange(len(groups)).view(*by_row.shape[:-1], 1)
        laid_out_like(by_row, rows, torch.int64).copy_(numbers)
        held = by_row.untyped_storage()
        self.selections[held._cdata] = Selection(held, groups, rows.cpu(), memory.cpu().clone())

    def in_eagers_order(self, eager: Snapshot | None, other: Snapshot | None) -> Tensor | None:
        """The other run's indices, with eager's in place of each that selects an equal key.

        `eager` is of the run under this mode. None unless it holds such a call's own indices.
        """
        selection = self.selections.get(eager.storage._cdata) if eager else None
        if not selection or not eager or not other or eager.values is None or other.values is None:
            return None
        ours, theirs = eager.values, other.values
        if ours.shape != theirs.shape or {ours.dtype, theirs.dtype} != {torch.int64}:
            return None
        geometry, length = eager.metadata["geometry"].values(), selection.groups.size(1)
        rows = selection.rows.as_strided(*geometry)
        if (rows < 0).any() or not selection.indices.as_strided(*geometry).equal(ours):
            return None
        named = theirs.clamp(0, length - 1)
        is_equal = selection.groups[rows, named] == selection.groups[rows, ours]
        is_once = times_named(rows, named, length) <= times_named(rows, ours, length)
        return ours.where(is_equal & is_once & (named == theirs), theirs)

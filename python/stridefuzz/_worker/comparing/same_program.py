"""Tells which other source does in eager what a program's own does."""

from __future__ import annotations

from typing import Any

from stridefuzz._worker.comparing.distance import differ
from stridefuzz._worker.running.case import Case, as_list, load_file
from stridefuzz._worker.running.observe import reseed
from stridefuzz._worker.running.tensors import Snapshot

FIELDS = ("geometry", "dtype", "requires_grad", "conj", "neg")


def outcome_of(source: str, given: dict[str, Any]) -> list[Snapshot | None] | str:
    """Its results and what it leaves in its inputs, or else its error."""
    try:
        case, tensors = Case.from_source(source, given, backward=False), []
        for inputs in case.make_inputs():
            reseed(inputs)
            tensors += [*as_list(case.program(*inputs)), *inputs]
        return list(map(Snapshot.of, tensors))
    except Exception as error:
        return repr(error)


def are_alike(own: Any, again: Any, other: Any) -> bool:
    """Values count only where the program's own repeat."""
    if isinstance(own, str) or isinstance(other, str) or len(own) != len(other):
        return bool(own == other)
    return all(
        (x and [x.metadata[f] for f in FIELDS]) == (z and [z.metadata[f] for f in FIELDS])
        and (differ(x, y) or not differ(x, z))
        for x, y, z in zip(own, again, other)
    )


def first_alike(source: str, others: list[str], file: str) -> int | None:
    given = load_file(file) if file else {}
    own, again = (outcome_of(source, given) for _ in range(2))
    alike = (i for i, x in enumerate(others) if are_alike(own, again, outcome_of(x, given)))
    return next(alike, None)

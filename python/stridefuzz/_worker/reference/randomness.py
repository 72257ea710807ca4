"""A user's kernel may draw random numbers from any generator, and say nothing."""

from __future__ import annotations

import contextlib
import pickle
import random
import sys
from typing import Any, Iterator, Sequence

import torch

from stridefuzz._worker.reference.shadows import FLOATS, can_shadow, epsilon_of

OF_ATOMICS = 1e-4  # What a sum in another order may be off by, of its largest element.


def is_users_kernel(op: Any) -> bool:
    return op.namespace not in ("aten", "prims")


def generators() -> list[torch.Generator]:
    gpus = torch.cuda.default_generators if torch.cuda.is_initialized() else ()
    return [torch.default_generator, *gpus]


def redrawn_elements(first: Any, again: Any) -> torch.Tensor | None:
    """Of two calls alike. A generator that only the kernel knows of cannot be rewound."""
    are_floats = all(can_shadow(x) and x.dtype in FLOATS and x.numel() for x in (first, again))
    if not are_floats or first.shape != again.shape:
        return None
    most = max(OF_ATOMICS, 4 * epsilon_of(first.dtype)) * first.abs().nan_to_num(0, 0).max()
    redrawn: torch.Tensor = (first - again).abs() > most
    return redrawn


class Randomness:
    """The state of PyTorch's, Python's and NumPy's generators, and of those given, as it is now."""

    def __init__(self, given: Sequence[torch.Generator] = (), rewinds_all: bool = True) -> None:
        """Without `rewinds_all`, Python's and NumPy's are left to a script's other threads."""
        self.given, self.rewinds_all = given, rewinds_all
        self.pytorchs = [(x, x.get_state()) for x in (*generators(), *given)]
        self.pythons = random.getstate()
        numpy = sys.modules.get("numpy.random")
        self.numpys = numpy and numpy.get_state(legacy=False)

    def apply(self) -> None:
        for generator, state in self.pytorchs:
            generator.set_state(state)
        if not self.rewinds_all:
            return
        random.setstate(self.pythons)
        if self.numpys:
            sys.modules["numpy.random"].set_state(self.numpys)

    def has_moved_outside_pytorch(self) -> bool:
        now = Randomness()
        return self.pythons != now.pythons or pickle.dumps(self.numpys) != pickle.dumps(now.numpys)

    @contextlib.contextmanager
    def repeated(self) -> Iterator[None]:
        now = Randomness(self.given, self.rewinds_all)
        self.apply()
        try:
            yield
        finally:
            now.apply()

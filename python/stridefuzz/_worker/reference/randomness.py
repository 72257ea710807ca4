"""A user's kernel may draw random numbers from any generator, and say nothing."""

from __future__ import annotations

import contextlib
import pickle
import random
import sys
from typing import Any, Iterator, Sequence

import torch


def is_users_kernel(op: Any) -> bool:
    return op.namespace not in ("aten", "prims")


def generators() -> list[torch.Generator]:
    gpus = torch.cuda.default_generators if torch.cuda.is_initialized() else ()
    return [torch.default_generator, *gpus]


class Randomness:
    """The state of PyTorch's, Python's and NumPy's generators, and of those given, as it is now."""

    def __init__(self, given: Sequence[torch.Generator] = ()) -> None:
        self.given = given
        self.pytorchs = [(x, x.get_state()) for x in (*generators(), *given)]
        self.pythons = random.getstate()
        numpy = sys.modules.get("numpy.random")
        self.numpys = numpy and numpy.get_state(legacy=False)

    def apply(self) -> None:
        for generator, state in self.pytorchs:
            generator.set_state(state)
        random.setstate(self.pythons)
        if self.numpys:
            sys.modules["numpy.random"].set_state(self.numpys)

    def has_moved_outside_pytorch(self) -> bool:
        now = Randomness()
        return self.pythons != now.pythons or pickle.dumps(self.numpys) != pickle.dumps(now.numpys)

    @contextlib.contextmanager
    def repeated(self) -> Iterator[None]:
        now = Randomness(self.given)
        self.apply()
        try:
            yield
        finally:
            now.apply()

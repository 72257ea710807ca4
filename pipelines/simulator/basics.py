"""What the simulator's parts have in common."""

import contextlib
import dataclasses
from typing import Any, Dict, Iterator, Sequence


class SimulatorLimit(Exception):
    """The simulator cannot do what a GPU would. That says nothing about PyTorch."""


class KernelFault(Exception):
    """On a GPU, this is an illegal access or a device-side assert."""


@dataclasses.dataclass(frozen=True)
class Settings:
    """The options named simulator.*"""

    block: int = 0  # If set, the most elements along each axis of a block.
    split: int = 0  # If set, even a short reduction is split into so many parts.
    candidate: int = 0  # Which of the autotuner's configurations runs, modulo their number.
    reverse: bool = False  # The last block runs first.
    wide: bool = False  # Indices have 64 bits, as for more than 2**31 elements.
    early: bool = False  # AOT Autograd and the joint passes see a GPU too.
    compile: bool = True  # Each kernel goes beyond the compiler's front end, for the errors.


@contextlib.contextmanager
def patched(
    changes: Dict[Any, Dict[str, Any]], also_restored: Sequence[Any] = ()
) -> Iterator[None]:
    before = {owner: dict(vars(owner)) for owner in [*changes, *also_restored]}
    try:
        for owner, attributes in changes.items():
            for name, value in attributes.items():
                setattr(owner, name, value)
        yield
    finally:
        for owner, old in before.items():
            for name in list(vars(owner) if owner in also_restored else changes[owner]):
                if name not in old:
                    delattr(owner, name)
                elif vars(owner)[name] is not old[name]:
                    setattr(owner, name, old[name])

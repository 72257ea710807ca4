"""Writes a case file for a function or a module that is at hand, with its data beside it."""

from __future__ import annotations

import os
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Callable, Mapping, Sequence

import torch

CASE = """# It loads the weights and inputs of a real call, from the folder that it names.
{prelude}
stridefuzz_call_site = {call_site!a}
subject, held = torch.load(str(data / "subject.pt"), weights_only=False, mmap=True)


def program({parameters}):
    return subject({arguments})


def make_inputs():
    return [torch.load(path, weights_only=False) for path in sorted(data.glob("inputs-*.pt"))]
"""
PRELUDE = """import sys
from pathlib import Path

import torch

sys.path.extend({search_path!a})
# The folder that holds both this file and the data may have been moved.
data = Path({data!a})
for home in Path(globals().get("__file__", data)).resolve().parents:
    data = next(filter(Path.is_dir, [home.joinpath(*data.parts[-4:]), data]), data)
"""
# These are state, which is saved once and with the function, since it may refer to them too.
HELD = (torch.nn.Module, torch.optim.Optimizer, torch.nn.Parameter)


@dataclass
class Call:
    args: Sequence[Any] = ()
    kwargs: Mapping[str, Any] = field(default_factory=dict)

    def items(self) -> list[tuple[str | None, Any]]:
        return [*((None, x) for x in self.args), *self.kwargs.items()]

    def inputs(self) -> tuple[Any, ...]:
        return tuple(x for _, x in self.items() if not isinstance(x, HELD))

    def form(self) -> tuple[Any, ...]:
        """The calls of one case agree in this."""
        return tuple((name, isinstance(x, HELD) and id(x)) for name, x in self.items())


def plain_prelude(data: Path) -> str:
    return PRELUDE.format(search_path=list(map(os.path.abspath, sys.path)), data=str(data))


class CaseWriter:
    def __init__(self, folder: Path) -> None:
        self.path, self.data = folder / "case.py", folder / "data"
        self.data.mkdir(exist_ok=True)
        for earlier in self.data.glob("inputs-*.pt"):
            earlier.unlink()
        self.bindings = 0

    def write(
        self,
        subject: Callable[..., Any],
        call: Call,
        call_site: tuple[str, int],
        prelude: str,
        addition: str = "",
    ) -> None:
        held: list[Any] = []
        parameters, arguments = [], []
        for number, (name, x) in enumerate(call.items()):
            if isinstance(x, HELD):
                value = f"held[{len(held)}]"
                held.append(x)
            else:
                value = f"x{number}"
                parameters.append(value)
            arguments.append(value if name is None else f"**{{{name!a}: {value}}}")
        self.save((subject, held), "subject.pt")
        source = CASE.format(
            prelude=prelude,
            call_site=call_site,
            parameters=", ".join(parameters),
            arguments=", ".join(arguments),
        )
        self.path.write_text(source + addition)

    def add(self, inputs: Sequence[Any]) -> None:
        self.save(tuple(inputs), f"inputs-{self.bindings:03}.pt")
        self.bindings += 1

    def save(self, value: Any, name: str) -> None:
        """A process that is killed leaves no half of a file."""
        from stridefuzz.pickling import save  # If cloudpickle is missing, only saving is to fail.

        save(value, str(self.data / "unfinished"))
        (self.data / "unfinished").replace(self.data / name)

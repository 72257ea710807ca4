"""Compares a function in eager with what Dynamo makes of it, its guards included.

Dynamo's graphs run as they were traced, so both sides use the same kernels and random numbers.
"""

from __future__ import annotations

import contextlib
from dataclasses import dataclass, field
from typing import Any, Callable, ContextManager

import torch
from torch import Tensor
from torch.utils._python_dispatch import _disable_current_modes

from stridefuzz._local.ambience import THREAD, without_saved_tensor_hooks
from stridefuzz._local.graph import Graph
from stridefuzz._local.graph_check import difference, noisy_spreads
from stridefuzz._local.measure import Measure, NotChecked, Screen, share, why_not
from stridefuzz._local.sketch import Sketch, filled_in
from stridefuzz._local.trial import read_parts, seeded_like
from stridefuzz._watch.isolation import in_child
from stridefuzz._worker.running.tensors import laid_out_like, whole_storage
from stridefuzz.harness import Path, address_of, has_memory, structure_of, tensors_in, walk


@dataclass
class Effects:
    structure: str
    tensors: dict[str, Any]  # The results, and all that the function and its arguments hold.
    gradients: dict[str, Any] = field(default_factory=dict)
    backward_error: str | None = None


def name_at(path: Path) -> str:
    hidden = ("__dict__", "_modules", "_parameters", "_buffers")
    return ".".join(str(x) for x in path[1:] if x not in hidden)


def tensors_under(root: Any) -> dict[str, Tensor]:
    found: dict[int, tuple[str, Tensor]] = {}
    for path, x in walk(root):
        if isinstance(x, Tensor) and not torch.nn.parameter.is_lazy(x):
            found.setdefault(id(x), (f"{'argument ' * bool(path[0])}{name_at(path)}", x))
    return dict(found.values())


def make_private(root: Any) -> None:
    """The parent is to see no write to shared memory, and other ranks no broadcast."""
    copies: dict[int, Tensor] = {}
    for _, x in walk(root):
        if isinstance(x, Tensor) and has_memory(x) and x.is_shared():
            if address_of(x) not in copies:
                copies[address_of(x)] = whole_storage(x, torch.uint8).clone()
            x.data = laid_out_like(x, copies[address_of(x)], x.dtype)
        if isinstance(x, torch.nn.parallel.DistributedDataParallel):
            x.require_forward_param_sync = False


def gradients_of(roots: list[Tensor], sources: dict[str, Tensor]) -> dict[str, Any]:
    if not roots or not sources:
        return {}
    with torch.autocast("cpu", enabled=False):
        tangents = [seeded_like(x, str(i)) for i, x in enumerate(roots)]
        found = torch.autograd.grad(roots, [*sources.values()], tangents, allow_unused=True)
    return {f"the gradient of {name}": x for name, x in zip(sources, found)}


def effects_of(
    call: Callable[[], Any], root: Any, mode: ContextManager[Any], read: Callable[[Tensor], Any]
) -> Effects:
    make_private(root)
    sources = {name: x for name, x in tensors_under(root).items() if x.requires_grad}
    with _disable_current_modes(), without_saved_tensor_hooks(), mode:
        result = call()
        results = tensors_in(result)
        named = {**{f"result {i}": x for i, x in enumerate(results)}, **tensors_under(root)}
        tensors = {k: y for name, x in named.items() for k, y in read_parts(name, x, read).items()}
        effects = Effects(structure_of(result), tensors)
        try:
            named = gradients_of([x for x in results if x.requires_grad], sources)
        except RuntimeError as error:
            effects.backward_error = why_not(error)
        else:
            effects.gradients = {
                k: y for name, x in named.items() for k, y in read_parts(name, x, read).items()
            }
    return effects


class PythonCheck:
    def __init__(self, call: Callable[[], Any], root: Any, screen: Screen, seconds: float) -> None:
        """`root` is the function, and then its arguments."""
        self.call, self.root, self.screen, self.seconds = call, root, screen, seconds

    def in_eager(self, mode: Any = None, read: Any = Sketch.of) -> Effects:
        def work() -> Effects:
            torch._dynamo.eval_frame._stance.stance = "force_eager"
            return effects_of(self.call, self.root, mode or contextlib.nullcontext(), read)

        return in_child(work, self.seconds)  # type: ignore[no-any-return]

    def as_traced(self) -> Effects:
        Graph.runs_plainly, THREAD.is_checking = True, False
        return effects_of(self.call, self.root, contextlib.nullcontext(), Sketch.of)

    def spreads(self) -> dict[str, float]:
        def run(mode: Any, read: Any) -> dict[str, float]:
            effects = self.in_eager(mode, read)
            return {**effects.tensors, **effects.gradients}

        return noisy_spreads(run, is_forked=True)

    def measures(self) -> dict[str, list[Measure]]:
        """By phase."""
        eager = self.in_eager()
        traced: Effects = in_child(self.as_traced, self.seconds)
        if eager.structure != traced.structure:
            measure = Measure(
                "python", "the result", structures=[eager.structure, traced.structure]
            )
            if self.in_eager().structure != eager.structure:
                measure.leave("unrepeatable", "eager gives another result each time")
            return {"forward": [measure]}
        pairs = {"forward": (eager.tensors, traced.tensors)}
        lost = []
        if error := eager.backward_error or traced.backward_error:
            why = f"its backward fails apart from the script's: {error}"
            lost = [Measure("python", "", exemption="python_unchecked", why_not=why)]
        elif eager.gradients or traced.gradients:
            pairs["backward"] = (
                filled_in(eager.gradients, traced.gradients),
                filled_in(traced.gradients, eager.gradients),
            )
        found: dict[str, list[Measure]] = {"forward": lost}
        scales = {}
        for phase, (expected, actual) in pairs.items():
            for name in {**expected, **actual}:
                x, y = expected.get(name), actual.get(name)
                if x and y:
                    scales[name] = x.norm or y.norm
                    measure = difference("python", name, x, y, scales[name])
                else:
                    words = [z.describe() if z else "absent" for z in (x, y)]
                    measure = Measure("python", name, structures=words)
                found.setdefault(phase, []).append(measure)
        self.add_noise(
            [x for some in found.values() for x in some if self.screen.suspects(x)], scales, eager
        )
        return found

    def add_noise(self, suspects: list[Measure], scales: dict[str, float], first: Effects) -> None:
        """Code may take another way when it is compiled, which rounds or draws otherwise."""
        if not suspects:
            return
        try:
            spreads, again = self.spreads(), self.in_eager()
        except NotChecked as error:
            for measure in suspects:
                measure.leave("no_reference", str(error))
            return
        ours, theirs = ({**x.tensors, **x.gradients} for x in (first, again))
        for measure in suspects:
            name = measure.name
            measure.noise = share(spreads.get(name, 0), scales[name])
            if name in ours and name in theirs and ours[name].distance(theirs[name]):
                measure.leave("unrepeatable", "eager gives other values each time")

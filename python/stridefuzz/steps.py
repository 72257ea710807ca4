"""Each dispatcher call of an eager run, tried alone in the pipeline on eager's own operands.

These are the calls below autograd, forward and backward: layer_norm shows as native_layer_norm
and native_layer_norm_backward.
"""

from __future__ import annotations

from typing import Any, ContextManager

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_flatten, tree_unflatten

from stridefuzz.case import Case, as_list
from stridefuzz.compare import compare
from stridefuzz.observe import Observation, observe
from stridefuzz.pipelines import Pipeline
from stridefuzz.spelling import Name, arguments_text
from stridefuzz.tensors import copy_with_storages


class Step:
    """One call, with copies of its operands as they were."""

    def __init__(self, op: Any, args: Any, kwargs: Any, seen: Observation) -> None:
        self.op = op
        self.phase, self.call = seen.phase, seen.call
        self.leaves, self.structure = tree_flatten((args, kwargs))
        self.places = [i for i, leaf in enumerate(self.leaves) if isinstance(leaf, Tensor)]
        self.operands = copy_with_storages([self.leaves[i] for i in self.places])

    def arguments(self, *operands: Any) -> Any:
        leaves = list(self.leaves)
        for place, operand in zip(self.places, operands):
            leaves[place] = operand
        return tree_unflatten(leaves, self.structure)

    def run(self, *operands: Tensor) -> Any:
        args, kwargs = self.arguments(*operands)
        return self.op(*args, **kwargs)

    def as_case(self) -> Case:
        return Case(self.run, lambda: [copy_with_storages(self.operands)])

    def arguments_text(self) -> str:
        """In the syntax of a program file, with operands named x0, x1..."""
        args, kwargs = self.arguments(*(Name(f"x{i}") for i in range(len(self.places))))
        return arguments_text(args, {k: v for k, v in kwargs.items() if k != "device"})


class StepRecorder(TorchDispatchMode):
    def __init__(self, seen: Observation, pipeline: Pipeline) -> None:
        super().__init__()
        self.seen = seen
        self.pipeline = pipeline
        self.steps: list[Step] = []

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        is_wanted = op is not torch.ops.aten.detach.default and self.pipeline.has_rule_for(op)
        step = Step(op, args, kwargs or {}, self.seen) if is_wanted else None
        result = op(*args, **(kwargs or {}))
        # Autograd works out the sizes of its storageless zeros on the meta device.
        if step and not any(isinstance(y, Tensor) and y.is_meta for y in as_list(result)):
            self.steps.append(step)
        return result


class Recorded(Pipeline):
    def __init__(self, recorder: StepRecorder) -> None:
        self.recorder = recorder

    def running(self) -> ContextManager[Any]:
        return self.recorder


def compare_steps(
    case: Case, binding: int, pipeline: Pipeline, negligible: float
) -> list[dict[str, Any]]:
    seen = Observation("eager")
    recorder = StepRecorder(seen, pipeline)
    observe(seen, Recorded(recorder), case, case.make_inputs()[binding])
    return [
        {
            **compare(step.as_case(), 0, pipeline, step.run, negligible),
            "step": {
                "op": str(step.op),
                "arguments": step.arguments_text(),
                "result_names": [result.name for result in step.op._schema.returns],
                "phase": step.phase,
                "call": step.call,
            },
        }
        for step in recorder.steps
    ]

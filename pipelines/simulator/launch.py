"""Runs one of Inductor's kernels on CPU tensors, block by block, and checks every address."""

import contextlib
import copy
import dataclasses
import itertools
import math
import time
from typing import Any, Dict, Iterator, List, Sequence

import numpy as np
import torch
import triton
import triton.language as tl
from torch._inductor.runtime.hints import TRITON_MAX_BLOCK, HeuristicType
from torch._inductor.runtime.triton_heuristics import GridExpr
from triton.runtime import interpreter

from .arithmetic import Builder, as_triton, exact_arithmetic
from .basics import KernelFault, Settings, SimulatorLimit, patched
from .language import IDENTITIES, interpret, run_front_end

FEW_STEPS = 12
MOST_IN_BLOCK = 1 << 16
PLAIN_KERNELS = [HeuristicType[x] for x in ("POINTWISE", "REDUCTION", "PERSISTENT_REDUCTION")]


def configuration(kernel: Any, settings: Settings) -> Any:
    config = copy.copy(kernel.configs[settings.candidate % len(kernel.configs)])
    config.kwargs = dict(config.kwargs)
    for name, size in config.kwargs.items():
        if settings.block and name.endswith("BLOCK"):
            least = kernel.inductor_meta.get(f"min_{name[0].lower()}block") or 1
            config.kwargs[name] = min(size, max(settings.block, least))
    return config


def widen_blocks(kernel: Any, blocks: Dict[str, int], given: Dict[str, Any]) -> None:
    """A step of the interpreter costs about the same for any block, up to Inductor's largest."""
    lengths = {f"{x[:-5].upper()}BLOCK": n for x, n in given.items() if x.endswith("numel")}
    if kernel.heuristic_type not in PLAIN_KERNELS or not lengths:
        return
    most = {f"{x}BLOCK": TRITON_MAX_BLOCK[x] for x in TRITON_MAX_BLOCK}
    most["XBLOCK"] = blocks.get("RSPLIT_SIZE", most["XBLOCK"])
    # A persistent reduction holds its whole length in one block.
    held = math.prod(triton.next_power_of_2(n) for x, n in lengths.items() if x not in blocks)
    held = held if kernel.heuristic_type == HeuristicType.PERSISTENT_REDUCTION else 1
    names = [x for x in lengths if x in blocks and x in most]
    while held * math.prod(blocks[x] for x in names) < MOST_IN_BLOCK:
        steps = {x: -(-lengths[x] // blocks[x]) for x in names}
        growing = [x for x in names if steps[x] > 1 and blocks[x] < most[x]]
        if math.prod(steps.values()) <= FEW_STEPS or not growing:
            return
        blocks[max(growing, key=steps.__getitem__)] *= 2


def scalar_type(spelling: str) -> Any:
    """Triton's own object for a signature's fp32, i64, u8 and so on."""
    if spelling in ("i1", "u1"):
        return tl.int1
    name = {"i": "int", "u": "uint"}.get(spelling[0], spelling[0]) + spelling[1:]
    return next(x for x in vars(tl).values() if type(x) is tl.dtype and x.name == name)


def parameter(value: Any, spelling: str) -> Any:
    if spelling == "constexpr":
        return value
    if spelling.startswith("*"):
        return as_triton([value.data_ptr()], tl.pointer_type(scalar_type(spelling[1:])), False)
    return as_triton([value], scalar_type(spelling), False)


def address_checks(tensors: Sequence[Any]) -> Dict[str, Any]:
    spans = [(x.data_ptr(), x.nbytes()) for x in (y.untyped_storage() for y in tensors)]

    def checked(method: Any, action: str, pointers_at: int, mask_at: Any) -> Any:
        def access(builder: Any, *arguments: Any, **keywords: Any) -> Any:
            pointers = arguments[pointers_at]
            width = max(pointers.get_element_ty().primitive_bitwidth // 8, 1)
            outside = np.array(arguments[mask_at].data, bool) if mask_at else np.array(True)
            for start, size in spans:
                outside = outside & (
                    (pointers.data < start) | (pointers.data > start + size - width)
                )
            if outside.any():
                raise KernelFault(f"a kernel {action} outside the storage of every operand")
            return method(builder, *arguments, **keywords)

        return access

    def check_assertion(builder: Any, condition: Any, message: str, *_: Any) -> None:
        if not condition.data.all():
            raise KernelFault(f"device-side assert: {message}")

    return {
        "create_masked_load": checked(Builder.create_masked_load, "reads", 0, 1),
        "create_masked_store": checked(Builder.create_masked_store, "writes", 0, 2),
        "create_atomic_rmw": checked(Builder.create_atomic_rmw, "writes", 1, 3),
        "create_atomic_cas": checked(Builder.create_atomic_cas, "writes", 0, None),
        "create_assert": check_assertion,
    }


@contextlib.contextmanager
def interpreting(kernel: Any, tensors: Sequence[Any]) -> Iterator[None]:
    builder = interpreter.interpreter_builder
    changes = exact_arithmetic()
    changes[Builder].update(address_checks(tensors))
    changes[triton.JITFunction] = {"__call__": interpret}
    changes[builder] = {
        "options": dataclasses.replace(builder.options, debug=True, sanitize_overflow=False)
    }
    language = [tl, tl.core, tl.math, tl.tensor, tl.dtype, tl.core.tensor_descriptor_base]
    language += [tl.condition] if hasattr(tl, "condition") else []
    with patched(changes, language), np.errstate(all="ignore"), torch._C._DisableTorchDispatch():
        interpreter._patch_lang(kernel.fn.fn)
        interpreter._patch_lang(tl.standard.sum.fn)
        # Triton's own code asks `if mask:` where it means `if mask is not None:`.
        tl.tensor.__bool__ = lambda _: True
        tl.tensor.__index__ = lambda x: int(x.handle.data.item())
        yield


def launch(kernel: Any, arguments: Sequence[Any], settings: Settings, deadline: float) -> None:
    config, meta = configuration(kernel, settings), kernel.triton_meta
    constexprs = {x.name for x in kernel.fn.params if x.is_constexpr}
    passed: List[str] = [x for x in kernel.fn.arg_names if x not in constexprs]
    given = dict(zip([*passed, *kernel.inductor_meta.get("extra_launcher_args", ())], arguments))
    widen_blocks(kernel, config.kwargs, given)
    grid = GridExpr.from_meta(kernel.inductor_meta, config).eval_slow(given)
    # The blocks of a split scan wait for those before them.
    step = -1 if settings.reverse and kernel.heuristic_type != HeuristicType.SPLIT_SCAN else 1
    try:
        constants = {x: {**meta["constants"], **config.kwargs}[x] for x in constexprs}
        if not hasattr(kernel, "identities"):
            signature = {**meta["signature"], **dict.fromkeys(constexprs, "constexpr")}
            fixed = {x: y for x, y in meta["constants"].items() if x in passed}
            kernel.identities = run_front_end(kernel.fn, signature, {**fixed, **constants})
        IDENTITIES.clear()
        IDENTITIES.update(kernel.identities)
        with interpreting(kernel, [x for x in arguments if isinstance(x, torch.Tensor)]):
            values = {x: parameter(given[x], meta["signature"].get(x, "constexpr")) for x in passed}
            interpreter.interpreter_builder.set_grid_dim(*grid)
            for z, y, x in itertools.product(*(range(n)[::step] for n in reversed(grid))):
                if time.process_time() > deadline:
                    raise SimulatorLimit("the tensors are too large to interpret")
                interpreter.interpreter_builder.set_grid_idx(x, y, z)
                interpret(kernel.fn, **values, **constants)
    except (KernelFault, SimulatorLimit):
        raise
    except Exception as error:
        failure = f"the interpreter cannot run a kernel that Triton compiles: {error!r}"
    else:
        return
    kernel._precompile_config(config)  # If the kernel is wrong, this raises what a user would see.
    raise SimulatorLimit(failure)

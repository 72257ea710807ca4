"""Twenty faults for Inductor, of the kinds that it has had. For --import.

$FAULTS lists the numbers of those to plant. Without it, all are.
"""

from __future__ import annotations

import os
from typing import Any, Callable
from unittest import mock

import torch
from torch._inductor import lowering, scheduler
from torch._inductor.codegen import cpp, cpp_utils, triton
from torch._inductor.fx_passes import fuse_attention, post_grad
from torch._inductor.pattern_matcher import Arg, CallFunction, register_graph_pattern

Function = Callable[..., Any]
aten, prims = torch.ops.aten, torch.ops.prims
FAULTS: list[Function] = []


def fault(plant: Function) -> Function:
    FAULTS.append(plant)
    return plant


def wrap(owner: Any, name: str, wrapper: Function, is_static: bool = False) -> None:
    usual = getattr(owner, name)

    def wrapped(*args: Any, **kwargs: Any) -> Any:
        return wrapper(usual, *args, **kwargs)

    setattr(owner, name, staticmethod(wrapped) if is_static else wrapped)


def wrap_lowering(op: Any, wrapper: Function) -> None:
    usual = lowering.lowerings[op]
    lowering.lowerings[op] = lambda *args, **kwargs: wrapper(usual, *args, **kwargs)


def rewrite(name: str, pattern: Any, applies: Function, replacement: Function) -> None:
    def planted(match: Any, *args: Any) -> None:
        tensors = [x for x in args if isinstance(x, torch.fx.Node)]
        match.replace_by_example(replacement, tensors)

    def check(match: Any) -> Any:
        return applies(match.output_node().meta["val"], *map(example_of, match.args))

    planted.__name__ = name
    register_graph_pattern(pattern, check, pass_dict=post_grad.pass_patterns[0])(planted)


def example_of(x: Any) -> Any:
    return x.meta["val"] if isinstance(x, torch.fx.Node) else x


@fault
def pass_cancels_any_two_permutes() -> None:
    pair = CallFunction(aten.permute, CallFunction(aten.permute, Arg(), Arg()), Arg())
    rewrite("two_permutes", pair, lambda y, x, *_: y.shape == x.shape, torch.clone)


@fault
def pass_folds_a_cast_through_integers() -> None:
    cast = prims.convert_element_type.default
    pair = CallFunction(cast, CallFunction(cast, Arg(), Arg()), Arg())
    rewrite(
        "two_casts",
        pair,
        lambda y, x, via, _: y.dtype == x.dtype and not via.is_floating_point,
        torch.clone,
    )


@fault
def pass_drops_the_scale_of_attention() -> None:
    def unscaled(usual: Function, *args: Any, scale: Any = None, **kwargs: Any) -> Any:
        return usual(*args, **kwargs)

    wrap(fuse_attention, "_scaled_dot_product_attention", unscaled)


@fault
def pass_adds_products_with_swapped_factors() -> None:
    def are_square(y: Any, *factors: Any) -> bool:
        return all(x.shape == y.shape for x in factors)

    first, second = (CallFunction(aten.mm, Arg(), Arg()) for _ in range(2))
    rewrite(
        "two_products",
        CallFunction(aten.add, first, second),
        are_square,
        lambda a, b, c, d: a @ b + d @ c,
    )


@fault
def pass_removes_a_pad_that_only_shifts() -> None:
    is_noop = lambda x, padding, *_: not any(map(sum, zip(padding[::2], padding[1::2])))  # noqa: E731
    post_grad.noop_registry[aten.constant_pad_nd.default] = (is_noop, 0)


@fault
def lowering_flips_one_dimension() -> None:
    wrap_lowering(prims.rev.default, lambda usual, x, dims: usual(x, dims[:1]))


@fault
def lowering_scatters_a_stepped_slice_from_zero() -> None:
    def scatter(usual: Function, x: Any, source: Any, *place: Any) -> Any:
        if len(place) == 4 and place[3] > 1 and place[1]:
            place = (place[0], 0, source.get_size()[place[0]] * place[3], place[3])
        return usual(x, source, *place)

    wrap_lowering(aten.slice_scatter.default, scatter)


@fault
def lowering_loses_the_correction_with_keepdim() -> None:
    def variance(usual: Function, x: Any, *, correction: Any, **kwargs: Any) -> Any:
        return usual(x, correction=0 if kwargs["keepdim"] else correction, **kwargs)

    wrap(lowering, "var_mean_helper_", variance)


@fault
def lowering_averages_the_padding_too() -> None:
    def pool(usual: Function, *args: Any) -> Any:
        return usual(*args[:5], True, *args[6:]) if len(args) > 5 else usual(*args)

    wrap_lowering(aten.avg_pool2d.default, pool)


@fault
def lowering_pads_with_zero() -> None:
    wrap_lowering(aten.constant_pad_nd.default, lambda usual, x, padding, *_: usual(x, padding))


@fault
def scheduler_fuses_a_read_at_another_index() -> None:
    def fusable(usual: Function, plan: Any, read: Any, write: Any) -> Any:
        is_alike = read.name == write.name and read.get_numel() == write.get_numel()
        return usual(plan, read, write) or (is_alike and hasattr(read, "index"))

    wrap(scheduler.Scheduler, "fusable_read_and_write", fusable)


@fault
def scheduler_fuses_a_write_with_any_earlier_read() -> None:
    def fusable(usual: Function, plan: Any, dependency: Any, first: Any, second: Any) -> bool:
        return dependency.name in first.get_buffer_names()

    wrap(scheduler.Scheduler, "fusable_weak_dep", fusable)


@fault
def scheduler_overwrites_an_operand_at_another_index() -> None:
    def can_inplace(usual: Function, node: Any, read: Any) -> Any:
        writes = list(node.read_writes.writes)
        return usual(node, read) or (len(writes) == 1 and read.get_numel() == writes[0].get_numel())

    wrap(scheduler.SchedulerNode, "can_inplace", can_inplace)


@fault
def cpp_vector_remainder_has_the_sign_of_the_dividend() -> None:
    vectors = cpp.CppVecOverrides
    wrap(vectors, "remainder", lambda _, x, y: f"{x}.fmod({y})", is_static=True)


@fault
def cpp_maximum_starts_from_zero() -> None:
    wrap(
        cpp, "reduction_init", lambda usual, kind, dtype: 0 if kind == "max" else usual(kind, dtype)
    )


@fault
def cpp_index_forgets_its_divisor() -> None:
    def modular(usual: Function, printer: Any, index: Any) -> Any:
        return usual(printer, index.func(index.args[0], 1, index.args[2]))

    wrap(cpp_utils.CppPrinter, "_print_ModularIndexing", modular)


@fault
def cpp_masked_load_gives_zero() -> None:
    for overrides in (cpp.CppOverrides, cpp.CppVecOverrides):
        wrap(overrides, "masked", lambda usual, mask, body, _: usual(mask, body, 0), is_static=True)


@fault
def triton_atomic_add_is_a_plain_store() -> None:
    def store(
        usual: Function, kernel: Any, name: str, index: Any, value: Any, mode: Any = None
    ) -> Any:
        return usual(kernel, name, index, value)

    wrap(triton.TritonKernel, "store", store)


@fault
def triton_tail_of_a_product_counts_as_zero() -> None:
    def reduction(usual: Function, kernel: Any, dtype: Any, source: Any, kind: str, x: Any) -> Any:
        if kind != "prod":
            return usual(kernel, dtype, source, kind, x)
        with mock.patch.object(torch._inductor.ir.Reduction, "default_value", lambda *_: 0):
            return usual(kernel, dtype, source, kind, x)

    wrap(triton.TritonKernel, "reduction", reduction)


@fault
def triton_atan2_swaps_its_operands() -> None:
    overrides = triton.TritonKernelOverrides
    wrap(overrides, "atan2", lambda usual, x, y: usual(y, x), is_static=True)


for number in os.environ["FAULTS"].split() if "FAULTS" in os.environ else range(len(FAULTS)):
    FAULTS[int(number)]()

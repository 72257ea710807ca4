"""Operators and a program that are wrong on purpose. A worker must show their mismatches."""

from __future__ import annotations

from typing import Callable

import torch
import torch._dynamo
from torch import Tensor
from torch._decomp import decomposition_table

from stridefuzz import registry
from stridefuzz._worker.running.gpu import IS_MOCK
from stridefuzz._worker.running.tensors import contiguous_copy, is_fake

LIBRARY = torch.library.Library("stridefuzz", "DEF")


def read_as_contiguous(x: Tensor) -> Tensor:
    return x.as_strided(x.shape, contiguous_copy(x).stride()).clone()


def negated_in_secret(x: Tensor) -> Tensor:
    return x.data.neg_().clone()


def numbered_as_contiguous(x: Tensor) -> Tensor:
    x.as_strided([x.numel()], [1]).copy_(torch.arange(x.numel()))
    return x.clone()


def with_half_its_gradient(x: Tensor) -> Tensor:
    return x + x.detach()


def register() -> None:
    # Eager's result is contiguous, while both predictions keep the operand's layout.
    LIBRARY.define("planted(Tensor x) -> Tensor")
    LIBRARY.impl("planted", contiguous_copy, "CompositeExplicitAutograd")
    LIBRARY.impl("planted", torch.empty_like, "Meta")
    decomposition_table[torch.ops.stridefuzz.planted.default] = torch.clone
    # A kernel that takes no notice of its operand's strides.
    LIBRARY.define("misread(Tensor x) -> Tensor")
    LIBRARY.impl("misread", read_as_contiguous, "CompositeExplicitAutograd")
    # One for each check of custom operators. The first also disagrees with its reference.
    for schema, kernel in {
        "faulty(Tensor x) -> Tensor": negated_in_secret,
        "overruns(Tensor(a!) x) -> Tensor": numbered_as_contiguous,
        "misdifferentiated(Tensor x) -> Tensor": with_half_its_gradient,
    }.items():
        LIBRARY.impl(LIBRARY.define(schema), kernel, "CompositeImplicitAutograd")
    registry.register_operator("stridefuzz.faulty", reference=torch.clone)


is_compiling = getattr(torch.compiler, "is_compiling", None) or torch._dynamo.is_compiling


def program(x: Tensor) -> Tensor:
    """For the pipelines that show only results: it gives others whenever it is traced."""
    is_traced = is_compiling() or is_fake(x) or type(x) is not Tensor
    is_traced = is_traced or torch._is_functional_tensor(x)
    if IS_MOCK and is_traced:  # There, other values would not show.
        return x[1:] + 1
    return x + (2 if is_traced else 1)


def inputs_on(device: str) -> Callable[[], list[tuple[Tensor]]]:
    return lambda: [(torch.ones(3, device=device),)]

"""The parameters of ATen's operators. generators/schemas.h describes each field."""

from __future__ import annotations

from typing import Any

import torch
from torch._decomp import decomposition_table
from torch._inductor.decomposition import select_decomp_table
from torch._inductor.lowering import fallbacks, lowerings

from stridefuzz._worker.operators.operator_facts import (
    functional_form_of,
    parameter_of,
    registered_names,
    traits_of,
)
from stridefuzz.operators import operator_named

DENSE_KERNELS = (
    "CPU",
    "CompositeImplicitAutograd",
    "CompositeExplicitAutograd",
    "CompositeExplicitAutogradNonFunctional",
)
# Kernels do not check that these are what another call gave.
TRUSTED_OPERANDS = {"pivots", "LU_pivots", "offsets", "lengths", "batch_sizes", "sorter", "packed"}
# Nothing in their schemas says that these do more than compute.
LISTED_OBSTACLES = {
    "it changes what autograd or the dispatcher knows of a tensor": """
        _add_batch_dim _efficientzerotensor _remove_batch_dim data detach_ lift lift_fresh
        pin_memory requires_grad_ resize_as retain_grad set_data shallow_copy_data_ unsafe_chunk
        unsafe_split unsafe_split_with_sizes _unsafe_view""",
    "it reads a file": "from_file",
    "it reads a tensor's storage as it lies": "resize",
    "its lowering fails on purpose, for PyTorch's own tests": "_foobar",
    "it does not check its sizes or indices": """
        _reshape_alias _unsafe_index _unsafe_index_put _unsafe_masked_index
        _unsafe_masked_index_put_accumulate max_unpool2d max_unpool3d slice_inverse
        unfold_backward _weight_norm_interface""",
}
# Their tensors hold pointers or packed weights.
PACKING_LIBRARIES = ("fbgemm_", "mkldnn_", "quantized_", "_weight_int", "_wrapped_")
SPARSE = (
    *("sparse_", "to_sparse", "smm", "sspaddmm", "coalesce", "values", "indices"),
    *("ccol_", "col_", "crow_", "row_indices"),
)
WITH_RULES = {*decomposition_table, *select_decomp_table(), *(lowerings.keys() - fallbacks)}


def has_kernel(op: Any, key: str) -> bool:
    return bool(torch._C._dispatch_has_kernel_for_dispatch_key(op.name(), key))


def is_wanted(op: Any) -> bool:
    """Users call it, or a compiler has a rule for it."""
    is_public = not op.overloadpacket.__name__.startswith("_")
    if is_public:
        return op in WITH_RULES or torch.Tag.generated not in op.tags
    return op in WITH_RULES and not has_kernel(op, "CompositeImplicitAutograd")


def obstacle_to(op: Any, parameters: list[dict[str, Any]]) -> str:
    """Why it cannot be called from its schema alone, if it cannot."""
    traits, schema = traits_of(op), op._schema
    has_tensor_result = any("Tensor" in str(x.type) for x in schema.returns)
    name = op.overloadpacket.__name__
    obstacles = {
        **{why: name in names.split() for why, names in LISTED_OBSTACLES.items()},
        "it takes or gives sparse tensors": name.startswith(SPARSE),
        "it takes or gives packed weights": name.startswith(PACKING_LIBRARIES),
        "it has no kernel for dense tensors on the CPU": not any(
            has_kernel(op, key) for key in DENSE_KERNELS
        ),
        "programs cannot spell one of its arguments": any(
            x["type"] == "other" and not (x["has_default"] or x["is_optional"]) for x in parameters
        ),
        "it gives no tensor": not has_tensor_result and "returns_nothing" not in traits,
        "it trusts its operands to come from another call": bool(
            traits & {"backward_kernel", "takes_sorted"}
            or TRUSTED_OPERANDS & {x["name"] for x in parameters if x["type"] == "tensor"}
        ),
        "its results depend on memory that nothing has set": bool(
            traits & {"uninitialised", "observes_layout", "random_factory"}
        ),
        "it changes a tensor's sizes or storage": torch.Tag.inplace_view in op.tags,
        "it writes to several arguments, or has no functional form": "returns_nothing" not in traits
        and (
            sum(x["is_written"] for x in parameters) > 1
            or ("has_out" in traits and not functional_form_of(op))
            or ("writes" in traits and not traits & {"in_place", "has_out"})
        ),
    }
    return next((why for why, holds in obstacles.items() if holds), "")


def schema_of(op: Any) -> dict[str, Any]:
    parameters = [parameter_of(x) for x in op._schema.arguments]
    return {
        "parameters": [{key: value for key, value in x.items() if value} for x in parameters],
        "obstacle": obstacle_to(op, parameters),
        "is_random": torch.Tag.nondeterministic_seeded in op.tags,
    }


def own_schemas() -> dict[str, Any]:
    names = sorted(name for name in registered_names() if name.startswith("aten."))
    return {name: schema_of(op) for name in names if is_wanted(op := operator_named(name))}

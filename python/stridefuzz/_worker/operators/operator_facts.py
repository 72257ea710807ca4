"""What each operator does, from its schema and tags. program/operators.h describes each fact.

As a script, it prints program/operators.json.
"""

from __future__ import annotations

import functools
import json
from typing import Any, Iterable

import torch
from torch.utils._pytree import tree_flatten

from stridefuzz import registry
from stridefuzz.operators import operator_named

TYPES = {
    "Tensor": "tensor",
    "List[Tensor]": "tensors",
    "int": "integer",
    "SymInt": "integer",
    "List[int]": "integers",
    "List[SymInt]": "integers",
    "float": "real",
    "List[float]": "reals",
    "bool": "boolean",
    "number": "scalar",
    "List[number]": "scalars",
    "ScalarType": "dtype",
    "MemoryFormat": "memory_format",
    "Device": "device",
    "str": "string",
}
# ATen's operators of which PyTorch records these facts nowhere.
LISTED = {
    "uninitialised": "empty empty_like empty_permuted empty_strided new_empty new_empty_strided",
    "observes_layout": "resize_ sym_is_contiguous sym_storage_offset sym_stride",
    "shows_sign_of_zero": "reciprocal signbit",
    "picks_either_zero": """amax amin aminmax clamp clamp_ clamp_max clamp_max_ clamp_min clamp_min_
        fmax fmin hardtanh hardtanh_ max maximum min minimum relu relu_""",
    "may_copy": "contiguous flatten reshape to",
    "takes_sizes": "expand reshape view",
    "overwrites": "copy_ fill_",
    "fills": "fill_ index_fill_ masked_fill_ zero_",
    "hidden_from_autograd": "logical_and_ logical_not_ logical_or_ logical_xor_ view.dtype",
}
# On operands that no rounding went into, these have one right result. So have comparisons.
EXACTLY_SPECIFIED = """
    _to_copy _unsafe_view abs add argsort cat ceil clone constant_pad_nd copy div.Scalar_mode
    div.Tensor_mode eq fill flip floor floor_divide fmod full full_like gather ge gt index
    index_select isinf isnan kthvalue le logical_and logical_not logical_or logical_xor lt
    masked_fill mul ne neg new_full new_ones new_zeros ones ones_like remainder repeat roll
    round.default scalar_tensor sign signbit sort stack sub topk trunc where zero zeros zeros_like
"""
GRADIENTS = {"grad", "grad_out", "grad_output", "grad_out_", "grads", "gradient"}
# _linalg_det and its like may factor the transpose, whichever lies better in memory.
FACTORS_IN_PASSING = {"_linalg_det", "_linalg_slogdet", "_linalg_solve_ex"}
POOLINGS = ("max_pool", "avg_pool", "adaptive_max_pool", "adaptive_avg_pool")


def is_written(argument: Any) -> bool:
    return argument.alias_info is not None and argument.alias_info.is_write


def parameter_of(argument: Any) -> dict[str, Any]:
    is_optional = isinstance(argument.real_type, torch.OptionalType)
    kind = argument.real_type.getElementType() if is_optional else argument.real_type
    return {
        "name": argument.name,
        "type": TYPES.get(str(kind), "other"),
        "length": argument.N or 0,
        "is_optional": is_optional,
        "has_default": argument.has_default_value(),
        "is_keyword": argument.kwarg_only,
        "is_written": is_written(argument),
    }


@functools.lru_cache(maxsize=None)
def traits_of(op: Any) -> frozenset[str]:
    arguments = op._schema.arguments
    has_out = any(x.is_out for x in arguments)
    in_place = bool(arguments) and is_written(arguments[0]) and not has_out
    traits = {
        "in_place": in_place,
        "has_out": has_out,
        # SchemaInfo also knows the writes that batch norm's schemas leave out.
        "writes": torch._C._SchemaInfo(op._schema).is_mutable(),
        "pointwise": torch.Tag.pointwise in op.tags,
        "view": op.is_view or torch.Tag.inplace_view in op.tags,
        "returns_nothing": any(map(is_written, arguments)) and not op._schema.returns,
        "has_reference": registry.reference_of(op) is not None,
    }
    if op.namespace == "aten":
        names = [x.name for x in arguments]
        own = {op.overloadpacket.__name__, op.__name__}
        traits.update({trait: bool(own & set(listed.split())) for trait, listed in LISTED.items()})
        traits["observes_layout"] |= "storage_offset" in names
        is_random = torch.Tag.nondeterministic_seeded in op.tags
        traits["random_factory"] = is_random and "layout" in names
        traits["returns_nothing"] = in_place and not op._schema.returns
        traits["takes_sorted"] = bool({"sorted_sequence", "boundaries"} & set(names))
        traits["backward_kernel"] = "grad_output" in names or bool(GRADIENTS & set(names[:1]))
    return frozenset(trait for trait, holds in traits.items() if holds)


@functools.lru_cache(maxsize=None)
def is_exactly_specified(op: Any) -> bool:
    name = op.overloadpacket.__name__
    name = name[:-1] if "in_place" in traits_of(op) else name
    is_listed = bool({name, f"{name}.{op._overloadname}"} & set(EXACTLY_SPECIFIED.split()))
    return op.namespace == "aten" and (is_listed or torch.Tag.view_copy in op.tags)


def by_name(op: Any, args: Any, kwargs: dict[str, Any]) -> dict[str, Any]:
    return {**dict(zip((x.name for x in op._schema.arguments), args)), **kwargs}


def written_operands(op: Any, args: Any, kwargs: dict[str, Any]) -> list[torch.Tensor]:
    if "writes" not in traits_of(op):
        return []
    schema = torch._C._SchemaInfo(op._schema)
    given = by_name(op, args, kwargs)
    written = tree_flatten([value for name, value in given.items() if schema.is_mutable(name)])[0]
    return [x for x in written if isinstance(x, torch.Tensor)]


def counterpart_of(op: Any) -> str:
    name = op.overloadpacket.__name__
    if "backward_kernel" in traits_of(op):
        return str(name[: -len("_backward")]) if name.endswith("_backward") else ""
    if torch.Tag.view_copy in op.tags and name.endswith("_copy"):
        return f"aten.{name[: -len('_copy')]}.{op._overloadname}"
    return {f"{pooling}1d": f"{pooling}2d" for pooling in POOLINGS}.get(name, "")


def functional_form_of(op: Any) -> str:
    def signature(x: Any) -> list[Any]:
        return [(y.name, str(y.real_type)) for y in x._schema.arguments if not y.is_out]

    others = (getattr(op.overloadpacket, name) for name in op.overloadpacket.overloads())
    fits = (x for x in others if "has_out" not in traits_of(x) and signature(x) == signature(op))
    return str(next(fits, ""))


def facts_of(op: Any) -> dict[str, Any]:
    is_aten = op.namespace == "aten"
    scratch = {"buffer", "reserve"} if is_aten else set()
    if is_aten and op.overloadpacket.__name__ in FACTORS_IN_PASSING:
        scratch |= {"LU", "pivots"}
    return {
        "traits": sorted(traits_of(op)),
        "scratch_results": [i for i, x in enumerate(op._schema.returns) if x.name in scratch],
        "counterpart": counterpart_of(op) if is_aten else "",
        "functional_form": functional_form_of(op) if "has_out" in traits_of(op) else "",
    }


def registered_names() -> set[str]:
    names = (name.replace("::", ".") for name in torch._C._dispatch_get_all_op_names())
    return {name if name.count(".") > 1 else f"{name}.default" for name in names}


def facts_by_name(names: Iterable[str]) -> dict[str, Any]:
    return {name: facts_of(operator_named(name)) for name in sorted(names)}


def own_facts() -> dict[str, Any]:
    """Of all that this PyTorch has. What is empty is left out."""
    known = facts_by_name(registered_names())
    filled = {name: {x: y for x, y in facts.items() if y} for name, facts in known.items()}
    return {name: facts for name, facts in filled.items() if facts}


if __name__ == "__main__":
    rows = (json.dumps({name: x}, separators=(",", ":"))[1:-1] for name, x in own_facts().items())
    print("{", ",\n".join(rows), "}", sep="\n")

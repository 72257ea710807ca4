"""What Inductor needs, and where its rules are. compile.py runs it."""

import functools
import importlib
import typing
from typing import Any

import holes as hole
import torch

if hole.inquiry:
    from stridefuzz._worker.serving import environment

    if hole.simulated:

        def why_unavailable() -> str:
            if not torch.version.cuda or not importlib.util.find_spec("triton"):
                return "it needs Triton, and a PyTorch that is built for CUDA"
            return "" if hasattr(torch, "AcceleratorError") else "it needs PyTorch 2.8 or later"

    elif hole.on_gpu:

        def why_unavailable() -> str:
            return "" if importlib.util.find_spec("triton") else "on a GPU, Inductor needs Triton"

    else:

        def why_unavailable() -> str:
            return environment.why_no_compiler("Inductor")

    def may_be_a_command(name: str, value: Any) -> bool:
        """A plain word is safe for an option that holds a word already, or one of a few."""
        config: Any = importlib.import_module("torch._inductor.config")
        kind = getattr(config, "get_type", lambda name: None)(name)
        choices = [z for y in (kind, *typing.get_args(kind)) for z in typing.get_args(y)]
        usual = functools.reduce(getattr, name.split("."), config)
        is_word = isinstance(usual, str) and value.replace(",", "_").isidentifier()
        return not is_word and value not in choices

    def why_not_these_options() -> str:
        try:
            torch._TorchCompileInductorWrapper(None, hole.inductor_options, None)
            with importlib.import_module("torch._functorch.config").patch(hole.aot_options):
                pass
        except (AttributeError, RuntimeError) as error:
            return str(error).partition(", known options")[0]
        if not hole.trusts_strings:
            strings = [x for x in hole.inductor_options.items() if isinstance(x[1], str)]
            of_aot = [x for x in hole.aot_options.values() if isinstance(x, str)]
            if any(may_be_a_command(*x) for x in strings) or not all(map(str.isidentifier, of_aot)):
                return "it may name a command or a file, so it is taken only from --option"
        if hole.on_gpu:
            if hole.inductor_options.get("cpp_wrapper"):
                return environment.why_no_cuda_toolkit()
        return ""

    def rule_tables() -> Any:
        from torch._inductor.decomposition import select_decomp_table
        from torch._inductor.lowering import lowerings

        return {"decomposition": select_decomp_table(), "lowering": lowerings}

"""The GPU that is not there."""

import contextlib
import types
from typing import Any, Dict

import torch
from torch._dynamo.device_interface import CudaInterface
from torch._inductor import scheduler
from torch._inductor.runtime import triton_helpers
from torch.utils import _triton

GPU = torch.device("cuda", 0)
H100 = types.SimpleNamespace(
    name="NVIDIA H100",
    major=9,
    minor=0,
    multi_processor_count=132,
    warp_size=32,
    regs_per_multiprocessor=65536,
    max_threads_per_multi_processor=2048,
    max_threads_per_block=1024,
    total_memory=80 << 30,
    L2_cache_size=50 << 20,
    shared_memory_per_block=48 << 10,
    shared_memory_per_block_optin=227 << 10,
    shared_memory_per_multiprocessor=228 << 10,
    gcnArchName="",
    is_integrated=0,
)


def constant(value: Any) -> Any:
    return lambda *_, **__: value


def absent_gpu() -> Dict[Any, Dict[str, Any]]:
    """torch.cuda.is_available() says what it did before."""
    answers = {
        "get_device_properties": constant(H100),
        "get_device_capability": constant((H100.major, H100.minor)),
        "is_bf16_supported": constant(True),
        "current_device": constant(0),
        "set_device": constant(None),
    }
    statics = {name: staticmethod(answer) for name, answer in answers.items()}
    guard = constant(contextlib.nullcontext())
    return {
        torch.cuda: {**answers, "_lazy_init": constant(None), "_DeviceGuard": guard},
        CudaInterface: statics,
        CudaInterface.Worker: statics,
        scheduler: {"has_triton": constant(True)},
        _triton: {"triton_hash_with_backend": constant("simulator")},
        triton_helpers: {"set_driver_to_gpu": constant(None)},
    }

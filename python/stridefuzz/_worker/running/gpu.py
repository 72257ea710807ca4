"""The GPU, or the mock that stands in for one."""

from __future__ import annotations

import ctypes
import os
from typing import Any, Sequence

import torch
from torch import Tensor

DEAD_CONTEXT = 97  # An exit code that no library is likely to use.
BEYOND_MOCK = "BeyondMock"  # kBeyondMock in oracle/compare/observation.h.
COMPUTE_MODE, EXCLUSIVE_PROCESS = 20, 3  # From cuda.h.

PRELOADED = ctypes.CDLL(None)
IS_MOCK = hasattr(PRELOADED, "mock_limits_met")


def limits_met() -> int:
    """How often PyTorch has asked the mock for a value, or for a library that it lacks."""
    return int(PRELOADED.mock_limits_met()) if IS_MOCK else 0


def why_no_cuda() -> str:
    """A process that has asked this cannot fork."""
    if not torch.version.cuda:
        return "it is not built for CUDA"
    if IS_MOCK:
        version = ctypes.c_int()
        PRELOADED.cudaRuntimeGetVersion(ctypes.byref(version))
        if version.value // 1000 != int(torch.version.cuda.partition(".")[0]):
            return f"the mock is built for CUDA {version.value // 1000}, not {torch.version.cuda}"
    return "" if torch.cuda.is_available() else "there is no driver, or no GPU is visible"


def is_there() -> bool:
    """A child is asked, so that this process can still fork."""
    if not torch.version.cuda:
        return False
    child = os.fork()
    if child == 0:
        try:
            os._exit(1 if why_no_cuda() else 0)
        finally:
            os._exit(1)
    return os.waitpid(child, 0)[1] == 0


def is_exclusive() -> bool:
    mode = ctypes.c_int()
    ctypes.CDLL("libcuda.so.1").cuDeviceGetAttribute(ctypes.byref(mode), COMPUTE_MODE, 0)
    return mode.value == EXCLUSIVE_PROCESS


def synchronize() -> None:
    """After a kernel's fault every later call fails too, so that ends the process."""
    if torch.cuda.is_initialized():
        try:
            torch.cuda.synchronize()
        except RuntimeError:
            os._exit(DEAD_CONTEXT)


def has_cuda_tensor(values: Sequence[Any]) -> bool:
    return any(isinstance(x, Tensor) and x.is_cuda for x in values)


def random_state(tensors: Sequence[Any]) -> list[list[int]]:
    states = [torch.get_rng_state()]
    if has_cuda_tensor(tensors):
        states.append(torch.cuda.get_rng_state())
    return [state.tolist() for state in states]

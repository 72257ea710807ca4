"""The settings under which a call ran, and a way to run more without leaving a trace."""

from __future__ import annotations

import contextlib
import logging
import sys
import threading
import warnings
from typing import Any, Callable, Iterator

import torch
from torch import Tensor
from torch.utils._python_dispatch import _disable_current_modes

from stridefuzz._worker.reference.randomness import generators

THREAD = threading.local()
# By the word in the name of its switch, each one's member of SDPBackend.
ATTENTIONS = {
    "flash": "FLASH_ATTENTION",
    "math": "MATH",
    "mem_efficient": "EFFICIENT_ATTENTION",
    "cudnn": "CUDNN_ATTENTION",
}


def is_checking() -> bool:
    return bool(getattr(THREAD, "is_checking", False))


def random_states() -> list[Tensor]:
    return [x.get_state() for x in generators()]


def set_random_states(states: list[Tensor]) -> None:
    with _disable_current_modes():
        for generator, state in zip(generators(), states):
            generator.set_state(state)


def has_drawn_since(states: list[Tensor]) -> bool:
    with _disable_current_modes():
        return not all(map(torch.equal, states, random_states()))


class Ambience:
    """All that a graph may read or set beside its inputs, as it is now."""

    def __init__(self) -> None:
        cuda = torch.backends.cuda
        self.settings: list[tuple[Callable[..., Any], tuple[Any, ...]]] = [
            (torch._C._set_grad_enabled, (torch.is_grad_enabled(),)),
            (torch.set_default_dtype, (torch.get_default_dtype(),)),
            (torch.set_autocast_cache_enabled, (torch.is_autocast_cache_enabled(),)),
        ]
        for device in ("cpu", "cuda"):
            self.settings += [
                (torch.set_autocast_enabled, (device, torch.is_autocast_enabled(device))),
                (torch.set_autocast_dtype, (device, torch.get_autocast_dtype(device))),
            ]
        for name in ATTENTIONS:
            is_on = getattr(cuda, f"{name}_sdp_enabled")()
            self.settings.append((getattr(cuda, f"enable_{name}_sdp"), (is_on,)))
        with _disable_current_modes():
            self.states = random_states()

    def apply(self) -> None:
        for change, arguments in self.settings:
            change(*arguments)
        set_random_states(self.states)


@contextlib.contextmanager
def without_saved_tensor_hooks() -> Iterator[None]:
    """Checkpointing counts what is saved under its hooks."""
    autograd: Any = torch._C._autograd
    with contextlib.ExitStack() as stack:
        while hooks := autograd._top_saved_tensors_default_hooks(True):
            autograd._pop_saved_tensors_default_hooks()
            stack.callback(autograd._push_saved_tensors_default_hooks, *hooks)
        yield


@contextlib.contextmanager
def unnoticed() -> Iterator[None]:
    """What runs here meets none of the caller's modes and hooks, and leaves its state alone."""
    with contextlib.ExitStack() as stack:
        stack.enter_context(_disable_current_modes())
        stack.callback(Ambience().apply)
        stack.callback(setattr, THREAD, "is_checking", is_checking())
        THREAD.is_checking = True
        stack.enter_context(torch.inference_mode(False))
        stack.enter_context(torch.autograd.set_multithreading_enabled(False))
        stack.enter_context(torch.autograd.set_detect_anomaly(False))
        stack.enter_context(without_saved_tensor_hooks())
        stack.enter_context(warnings.catch_warnings())
        warnings.simplefilter("ignore")
        stack.callback(logging.disable, logging.root.manager.disable)
        logging.disable(logging.ERROR)
        if "torch._dynamo.compiled_autograd" in sys.modules:
            stack.enter_context(torch._dynamo.compiled_autograd._disable())
        torch.set_grad_enabled(False)
        yield

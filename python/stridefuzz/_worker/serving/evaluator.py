"""A process that only evaluates for the generator, whose wild calls must not harm a worker."""

from __future__ import annotations

import os
import resource
from typing import Any

import torch

from stridefuzz._worker.operators.evaluator import Evaluator
from stridefuzz._worker.serving.supervision import answer_requests, calm_down, supervise

# A result can be as large as the product of its operands, which shows only once it is computed.
# eager/libtorch.cpp has this limit for one tensor.
MOST_BYTES_FOR_CALL = 1 << 29


def serve() -> None:
    evaluator = Evaluator()
    pages = os.open("/proc/self/statm", os.O_RDONLY)
    hard = resource.getrlimit(resource.RLIMIT_DATA)[1]

    def evaluate(**request: Any) -> Any:
        calls = len(request["steps"])
        used = int(os.pread(pages, 256, 0).split()[5]) * resource.getpagesize()
        limit = used + calls * request["bindings"] * MOST_BYTES_FOR_CALL
        soft = limit if hard == resource.RLIM_INFINITY else min(limit, hard)
        resource.setrlimit(resource.RLIMIT_DATA, (soft, hard))
        return evaluator.run(**request)

    answer_requests({"torch": torch.__version__}, {"evaluate": evaluate})


def run_evaluator() -> None:
    calm_down()
    supervise(serve)

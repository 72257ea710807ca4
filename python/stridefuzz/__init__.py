"""Finds the operator that makes a function or a module go wrong in PyTorch's tracing stack.

Only these names are public. The other modules run inside the PyTorch that is being checked.
"""

from stridefuzz.api import (
    Finding,
    InconsistencyError,
    Source,
    assert_consistent,
    check,
    local_errors,
    watch,
)
from stridefuzz.command import StridefuzzError
from stridefuzz.registry import register_exporter, register_operator

__all__ = [
    "Finding",
    "InconsistencyError",
    "Source",
    "StridefuzzError",
    "assert_consistent",
    "check",
    "local_errors",
    "register_exporter",
    "register_operator",
    "watch",
]

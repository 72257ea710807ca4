"""Finds the operator that makes a function or a module go wrong in PyTorch's tracing stack.

Only these names are public. The other modules run inside the PyTorch that is being checked.
"""

from stridefuzz.api import Finding, InconsistencyError, assert_consistent, check
from stridefuzz.command import StridefuzzError

__all__ = ["Finding", "InconsistencyError", "StridefuzzError", "assert_consistent", "check"]

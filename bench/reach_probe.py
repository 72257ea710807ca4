"""For --import into a release without --coverage: appends what Inductor runs to $REACHED."""

from __future__ import annotations

import inspect
import os
import sys
from pathlib import Path
from typing import Any

import torch
from torch._inductor import pattern_matcher

HOME = f"{Path(torch.__file__).parent}/"
MONITORING: Any = vars(sys)["monitoring"]
TOOL = 3


def tell(kind: str, what: object) -> None:
    with open(os.environ["REACHED"], "a") as log:
        print(kind, what, file=log)


def on_line(code: Any, line: int) -> Any:
    is_counted = code.co_flags & inspect.CO_OPTIMIZED and line != code.co_firstlineno
    if is_counted and code.co_filename.startswith(f"{HOME}_inductor/"):
        tell(code.co_filename[len(HOME) :], line)
    return MONITORING.DISABLE


def telling(apply: Any) -> Any:
    def told(entry: Any, *arguments: Any) -> Any:
        handler = getattr(entry, "handler", None)
        tell("pattern", handler.__name__ if handler else entry.pattern_name)
        return apply(entry, *arguments)

    return told


kind: Any
for kind in pattern_matcher.PatternEntry.__subclasses__():
    kind.apply = telling(kind.apply)
for function in (tell, on_line):
    torch._dynamo.eval_frame.skip_code(function.__code__)
MONITORING.use_tool_id(TOOL, "probe")
MONITORING.register_callback(TOOL, MONITORING.events.LINE, on_line)
MONITORING.set_events(TOOL, MONITORING.events.LINE)

"""Messages to the supervisor, which shares one pipe with whatever PyTorch prints."""

from __future__ import annotations

import json
from typing import Any

RECORD_SEPARATOR = "\x1e"


def send(**message: Any) -> None:
    with open(1, "w", closefd=False) as pipe:
        pipe.write(f"\n{RECORD_SEPARATOR}{json.dumps(message)}\n")

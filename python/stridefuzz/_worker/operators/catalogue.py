"""Tells which operators this interpreter's PyTorch has. fuzz/workers/release.cpp asks.

Listing them takes seconds, so the list is kept, and PyTorch is imported only to make it.
"""

from __future__ import annotations

import contextlib
import hashlib
import importlib.util
import json
import os
import runpy
import sys
from pathlib import Path

from stridefuzz._worker.running.channel import RECORD_SEPARATOR


def version_file() -> Path:
    spec = importlib.util.find_spec("torch")
    if not spec or not spec.origin:
        sys.exit("it has no PyTorch; install one, as with: pip install torch")
    return Path(spec.origin).with_name("version.py")


def kept_file() -> Path:
    """Building PyTorch writes its version.py anew."""
    version = version_file()
    digest = hashlib.sha256(os.fsencode(version) + b"%d" % version.stat().st_mtime_ns)
    for source in (version, *sorted(Path(__file__).parent.glob("operator_*.py"))):
        digest.update(source.read_bytes())
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return Path(home, "stridefuzz", f"operators-{digest.hexdigest()[:20]}.json")


def listed() -> str:
    from stridefuzz._worker.operators.operator_facts import own_facts

    facts = own_facts()  # The compiler's imports would add operators of their own.

    from stridefuzz._worker.operators.operator_schemas import own_schemas

    return json.dumps({"facts": facts, "schemas": own_schemas()}, separators=(",", ":"))


def catalogue() -> str:
    kept = kept_file()
    with contextlib.suppress(OSError, ValueError):  # What is lost or cut short is made again.
        text = kept.read_text()
        json.loads(text)
        return text
    text = listed()
    with contextlib.suppress(OSError):  # A home folder may be read-only.
        kept.parent.mkdir(parents=True, exist_ok=True)
        kept.write_text(text)
    return text


def tell(known_release: str = "") -> None:
    """The catalogue is empty if the release is the one that is known."""
    release = runpy.run_path(str(version_file()))["__version__"].partition("+")[0]
    print(f"\n{RECORD_SEPARATOR}{'' if release == known_release else catalogue()}")

"""Loads what --import names, by source that a repro can hold."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Any, Sequence

import torch._dynamo

from stridefuzz import registry
from stridefuzz._worker.importing.importer import describe_error
from stridefuzz._worker.locating.places import PACKAGE
from stridefuzz._worker.operators.operator_facts import facts_by_name, registered_names
from stridefuzz._worker.running.channel import send
from stridefuzz._worker.serving.prerequisites import prerequisites, source_that_sets_variables

HEADING = "import importlib\nimport sys\n\nimport torch\n\n"


def source_that_loads(name: str) -> str:
    path = Path(name).absolute()
    if path.suffix == ".so":
        return f"torch.ops.load_library({str(path)!r})\n"
    is_file = path.suffix == ".py"
    if is_file and not path.exists():
        raise FileNotFoundError("no such file")
    module = path.stem if is_file or path.is_dir() else name
    top = Path(name.partition(".")[0])
    is_local = is_file or path.is_dir() or top.is_dir() or top.with_suffix(".py").exists()
    # Appended, so that a folder named torch beside it shadows nothing.
    finding = f"sys.path.append({str(path.parent)!r})\n" if is_local else ""
    return f"{finding}importlib.import_module({module!r})\n"


def run(name: str) -> str:
    """Returns its source."""
    sys.dont_write_bytecode = True  # The user's folder is not ours to write to.
    source = source_that_loads(name)
    exec(HEADING + source, {})
    return source


def load(names: Sequence[str], built_in: set[str]) -> dict[str, Any]:
    """The part of a worker's greeting that tells of them, and of operators not `built_in`."""
    sources = []
    registered = registry.count()
    for name in names:
        send(importing=name)
        try:
            sources.append(run(name))
        except (Exception, SystemExit) as error:
            where = describe_error(error, str(Path(name).absolute()))
            return {"import_error": f"--import {name}:{where}"}
        finally:
            send(importing="")
    if registry.count() > registered:  # It has imported stridefuzz, which may not be installed.
        sources.insert(0, f"sys.path.append({str(Path(PACKAGE).parent)!r})\n")
    if getattr(torch._dynamo.config, "use_cpp_fake_tensor", False):  # CPP_FAKETENSOR=1 sets it.
        sources.append("torch._dynamo.config.use_cpp_fake_tensor = True\n")
    return {
        "imports": source_that_sets_variables() + (HEADING + "".join(sources) if sources else ""),
        "import_error": "",
        "operators": facts_by_name(registered_names() - built_in),
        "surroundings": prerequisites(names),
    }

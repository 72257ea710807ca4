"""Loads what --import names, by source that a repro can hold."""

from __future__ import annotations

import sys
from pathlib import Path

import torch._dynamo

from stridefuzz import registry
from stridefuzz._worker.channel import send
from stridefuzz._worker.importer import describe_error
from stridefuzz._worker.places import PACKAGE


def source_that_loads(name: str) -> str:
    path = Path(name).absolute()
    if path.suffix == ".so":
        return f"torch.ops.load_library({str(path)!a})\n"
    is_file = path.suffix == ".py"
    if is_file and not path.exists():
        raise FileNotFoundError("no such file")
    module = path.stem if is_file or path.is_dir() else name
    top = Path(name.partition(".")[0])
    is_local = is_file or path.is_dir() or top.is_dir() or top.with_suffix(".py").exists()
    # Appended, so that a folder named torch beside it shadows nothing.
    finding = f"sys.path.append({str(path.parent)!a})\n" if is_local else ""
    return f"{finding}importlib.import_module({module!a})\n"


def load(names: list[str]) -> dict[str, str]:
    heading = "import importlib\nimport sys\n\nimport torch\n\n"
    sys.dont_write_bytecode = sys.dont_write_bytecode or bool(names)
    sources = []
    registered = registry.count()
    for name in names:
        send(importing=name)
        try:
            sources.append(source_that_loads(name))
            exec(heading + sources[-1], {})
        except (Exception, SystemExit) as error:
            where = describe_error(error, str(Path(name).absolute()))
            return {"imports": "", "import_error": f"--import {name}:{where}"}
        finally:
            send(importing="")
    if registry.count() > registered:  # It has imported stridefuzz, which may not be installed.
        sources.insert(0, f"sys.path.append({str(Path(PACKAGE).parent)!a})\n")
    if getattr(torch._dynamo.config, "use_cpp_fake_tensor", False):  # CPP_FAKETENSOR=1 sets it.
        sources.append("torch._dynamo.config.use_cpp_fake_tensor = True\n")
    return {"imports": heading + "".join(sources) if sources else "", "import_error": ""}

"""`stridefuzz watch` puts this folder on PYTHONPATH, so each of its Pythons runs this first."""

from __future__ import annotations

import importlib.machinery
import importlib.util
import os
import sys
from typing import Any

HERE = os.path.dirname(__file__)


class AfterTorch:
    """Starts watching once PyTorch is imported, so a process without it loses no time."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name != "torch":
            return None
        others = (x.find_spec(name, path) for x in sys.meta_path if x is not self)
        spec: Any = next(filter(None, others), None)
        if spec and spec.loader:
            run = spec.loader.exec_module

            def run_and_watch(module: Any) -> None:
                run(module)
                home = os.path.dirname(HERE)
                sys.path.extend([home, os.path.join(os.path.dirname(home), "site-packages")])
                from stridefuzz._watch.interception import Interception

                Interception(os.environ["STRIDEFUZZ_WATCH"]).start()

            spec.loader.exec_module = run_and_watch
        return spec


def run_the_one_that_this_hides() -> None:
    spec = importlib.machinery.PathFinder.find_spec(__name__, sys.path)
    if spec and spec.loader:
        sys.modules[__name__] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules[__name__])


sys.path[:] = [folder for folder in sys.path if folder != HERE]
if "STRIDEFUZZ_WATCH" in os.environ:
    sys.meta_path.insert(0, AfterTorch())
run_the_one_that_this_hides()

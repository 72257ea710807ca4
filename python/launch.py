"""Entry point for the stridefuzz command: `launch.py worker DEVICE` or `launch.py repro FILE`.

Started by path, so that a `torch` folder in the working directory cannot shadow the real one.
"""

import gc
import os
import runpy
import sys


def run_repro(path: str) -> None:
    """What `python FILE` does, without the seconds that PyTorch takes to shut down."""
    try:
        runpy.run_path(path, run_name="__main__")
    except SystemExit as stop:
        print(stop.code, flush=True)
        os._exit(1 if stop.code else 0)
    os._exit(0)


def main(mode: str, argument: str) -> None:
    gc.disable()  # Collecting takes a third of the time that PyTorch needs to import.
    if mode == "repro":
        run_repro(argument)
    else:
        from stridefuzz.worker import supervise

        supervise(argument)


if __name__ == "__main__":
    main(*sys.argv[1:])

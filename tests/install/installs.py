import subprocess
import sys
from pathlib import Path

import torch

from conftest import ROOT

NEWEST = Path(torch.__file__).parents[1]  # The folder that holds it.


def the_wheel():
    (wheel,) = (ROOT / "dist").glob("*.whl")
    return wheel


def attempt(*command, **options):
    return subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)


def run(*command, code=0, **options):
    done = attempt(*command, **options)
    assert done.returncode == code, done.stdout + done.stderr
    return done.stdout


def new_environment(folder, python=sys.executable, sees=None):
    """It sees the packages in the folder `sees`, so that PyTorch is not fetched again."""
    run(python, "-m", "venv", folder)
    if sees:
        (packages,) = folder.glob("lib/*/site-packages")
        (packages / "borrowed.pth").write_text(f"import site; site.addsitedir({str(sees)!a})")
    return folder

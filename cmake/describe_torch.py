"""Prints, as JSON, where this interpreter's LibTorch lies."""

import json
from pathlib import Path

import torch
from torch.utils.cpp_extension import include_paths

package = Path(torch.__file__).parent
print(
    json.dumps(
        {
            "version": torch.__version__,
            "version_file": str(package / "version.py"),
            "include": next(path for path in include_paths() if Path(path, "ATen").is_dir()),
            "lib": str((package / "lib" / "libc10.so").resolve().parent),
            "cuda": torch.version.cuda or "",
        }
    )
)

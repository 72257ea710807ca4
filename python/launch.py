"""Entry point of the worker: `launch.py worker DEVICE [IMPORT...]`.

Started by path, so that a `torch` folder in the working directory cannot shadow the real one.
"""

import gc
import os
import sys

if __name__ == "__main__":
    gc.disable()  # Collecting takes a third of the time that PyTorch needs to import.
    os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"  # A job is one core's worth.
    # Eager would pass for the compiler.
    for switch in ("TORCHDYNAMO_DISABLE", "TORCH_COMPILE_DISABLE"):
        os.environ.pop(switch, None)
    # One Inductor graph overruns SymPy's usual cache.
    os.environ.update(SYMPY_CACHE_SIZE="20000", TORCH_DYNAMO_RUN_GC_AFTER_COMPILE="0")
    if sys.argv[2] == "cpu":
        # Some releases start a GPU as they import the compiler, and a process then cannot fork.
        os.environ["CUDA_VISIBLE_DEVICES"] = ""
    from stridefuzz._worker.serving.worker import supervise

    supervise(*sys.argv[2:])

"""Entry point of the processes that run in the PyTorch under test.

    launch.py worker DEVICE [IMPORT...]
    launch.py evaluator
    launch.py catalogue [KNOWN_RELEASE]

Started by path, so that a `torch` folder in the working directory cannot shadow the real one.
"""

import gc
import os
import sys

if __name__ == "__main__":
    role, *arguments = sys.argv[1:]
    gc.disable()  # Collecting takes a third of the time that PyTorch needs to import.
    os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"  # A job is one core's worth.
    # Eager would pass for the compiler.
    for switch in ("TORCHDYNAMO_DISABLE", "TORCH_COMPILE_DISABLE"):
        os.environ.pop(switch, None)
    # One Inductor graph overruns SymPy's usual cache.
    os.environ.update(SYMPY_CACHE_SIZE="20000", TORCH_DYNAMO_RUN_GC_AFTER_COMPILE="0")
    if role != "worker" or arguments[0] == "cpu":
        # Some releases start a GPU as they import the compiler, and a process then cannot fork.
        os.environ["CUDA_VISIBLE_DEVICES"] = ""
    if role == "catalogue":
        from stridefuzz._worker.operators.catalogue import tell

        tell(*arguments)
    elif role == "evaluator":
        from stridefuzz._worker.serving.evaluator import run_evaluator

        run_evaluator()
    else:
        from stridefuzz._worker.serving.worker import run_worker

        run_worker(*arguments)

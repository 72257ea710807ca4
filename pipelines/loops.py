"""Inductor up to its loops, which tensor operations then run. compile.py is wrapped in this."""

import holes as hole

if hole.inquiry:
    from stridefuzz._worker.serving import environment

    if hole.on_gpu:

        def why_unavailable() -> str:
            return "it is only for the CPU"

    else:

        def why_unavailable() -> str:
            return environment.why_older_than(2, 8)

else:
    from stridefuzz._worker.loops.backend import loops_evaluated

    run = loops_evaluated()(hole.run)

"""What script.py can ask about its finding. program/python_template.h has the rules."""

from typing import Any

is_case_file: bool  # The program is a user's own, as it is written.
one_output: bool
uses_result: bool
backward: bool
all_have_tangents: bool
at_parameter: bool  # The wrong gradient is that of a module's parameter.
raises: bool
wrong_values: bool
ends_process: bool  # By a crash or a hang.
exhausts_memory: bool

# Defined further up in the repro, or by `run_pipeline`.
program: Any
make_inputs: Any
make_tangents: Any
inputs: Any
actual: Any

run_pipeline: Any  # The body of the pipeline's run().
variables: Any  # `inputs`, and `copies` if the program may write to them,
bindings: Any  # and what those are taken from.
sources: Any  # The tensors whose gradients are wanted.
tangents: Any
grad_options: dict[str, Any]
observed: Any  # What differs.
tolerance: dict[str, Any]
eager_label: str
label: str
verdict: str
cannot_tell: int
memory_mb: int
timeout: int

# For saved_step.py.
call: Any
parameters: Any
operands_file: str

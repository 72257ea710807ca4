"""What a pipeline's source can ask about its use. program/python_template.h has the rules."""

from typing import Any

dynamic: bool  # Sizes are symbolic.
one_binding: bool  # The program is called only once.
is_case_file: bool  # The program is a user's own, as it is written.
one_operator: bool  # It is the repro of a bug in `operator`, so all others are to run as in eager.
in_worker: bool  # It is no repro.
is_short: bool  # It is for a bug report. observe() then makes the inputs, and `inputs` are sizes.
backward: bool  # These two are known only for such a one.
one_output: bool
on_gpu: bool
simulated: bool  # Pipeline::simulator stands in for a GPU.
has_aot_options: bool
guards: bool  # The option worker.guards is on, and Inductor builds kernels for the CPU.
marks_sizes: bool  # Sizes are symbolic, and the option worker.marks is on.
captures: bool  # A call is marked `captured`.
keeps_eagers_random_numbers: bool  # One is marked `seeded`, and Inductor runs.
freezes: bool  # The option `freezing` is on.
has_weights: bool  # It is, and some of a program's inputs are to be frozen.
keeps_state: bool  # A case's modules change their buffers, and the pipeline holds those.
trusts_strings: bool  # The user has vouched for the options that are strings.
inquiry: bool  # The worker only wants why_unavailable() or rule_tables(), and has no program.

inputs: Any  # The name of the variable that holds the arguments.
operator: Any
weights: list[int]  # The numbers of the inputs to freeze
varying_sizes: list[list[int]]  # The number of an input, and a dimension
keywords: dict[str, Any]  # Pipeline::keywords, and what the options and the simulator add
inductor_options: dict[str, Any]
aot_options: dict[str, Any]
exporter_name: str  # Pipeline::exporter, in quotes
backend: str  # Pipeline::backend, in quotes

# The holes of a repro, and what another part of the script defines, such as `program`.
def __getattr__(name: str) -> Any: ...

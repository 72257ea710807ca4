"""Inductor's Triton backend on a machine with no GPU. docs/inductor.md says what it can show.

These modules run in the user's PyTorch, and a repro holds them: pipelines/source.cpp joins them,
in the order of Pipeline::simulator, as the body of one function that returns `backend`.
"""

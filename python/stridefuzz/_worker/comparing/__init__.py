"""Eager's run beside a pipeline's, and the further runs that may explain a difference."""

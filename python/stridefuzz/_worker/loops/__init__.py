"""Runs the loops that Inductor lowers a graph to, with tensor operations in place of kernels."""

# What examples/custom_exporter.py supports.
version = 1
dtypes = float32
ops = add.Tensor, sub.Tensor, tanh.default, sin.default  # It has no kernel for sin yet.
views = false
writes = false
dynamic = false
unsupported = NotImplementedError

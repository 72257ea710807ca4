# What torch.onnx.export and ONNX Runtime's CPU provider support. docs/backends.md has the settings.
version = 1

# The runtime has hardly a kernel for bfloat16, and a complex number becomes two reals.
dtypes = float32, float64, float16, int64, int32, int16, int8, uint8, bool

# A model has no memory that it could share or write to.
writes = false
leave-out = as_strided, as_strided_copy, as_strided_scatter
strides = false

# The exporter has no translation, or the runtime has no kernel for the dtype.
unsupported = DispatchError
unsupported = NotImplementedError
unsupported = NotImplemented
unsupported = InvalidGraph: Type Error: Type 'tensor(
unsupported = RuntimeException: data type is not supported

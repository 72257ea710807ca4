from replacements import REPLACED, aten
from torch._decomp import decomposition_table

decomposition_table.update(REPLACED)

# It gives the gradients that nobody asked for too.
backward = decomposition_table[aten.native_layer_norm_backward.default]
decomposition_table[aten.native_layer_norm_backward.default] = lambda *arguments: backward(
    *arguments[:-1], [True] * 3
)

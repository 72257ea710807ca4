#pragma once

#include "eager/dispatch.h"

// A whole program in LibTorch. What the tensors are decides whether that is eager or a trace.
namespace stridefuzz {

// Returns the outputs. `after_call` is shown each call's results.
Tensors run_forward(const Program& program, const Tensors& inputs,
                    const std::function<void(const Tensors&)>& after_call = {});

// A tensor for each output, undefined where the program gives it no tangent.
Tensors make_tangents(const Program& program, const Tensors& outputs, uint64_t seed);

// A gradient for each source, undefined where there is none.
Tensors run_backward(const Tensors& outputs, const Tensors& tangents, const Tensors& sources);

}  // namespace stridefuzz

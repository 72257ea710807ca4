#pragma once

#include <ATen/core/Tensor.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <c10/util/FunctionRef.h>

#include "tracer/aten.h"

// Between a graph's nodes and the dispatcher's stacks.
namespace stridefuzz::tracer {

using Stack = torch::jit::Stack;

const AtenOp& aten_op(const c10::OperatorHandle& handle);

Argument argument_of(const c10::IValue& boxed, c10::function_ref<ValueId(const at::Tensor&)> id_of);

// Calls the node's operator on real tensors, and returns its results. With no binding, numbers are
// their hints.
Stack call_aten(const Node& node, c10::function_ref<at::Tensor(ValueId)> tensor_of,
                const Bound* bound = nullptr);

// What emit() does, which also returns the real results.
Stack emit_and_return(Graph& graph, Nodes& nodes, const AtenOp& op, Arguments args);

std::vector<double> numbers_among(const Stack& results);

// Calls `action` on each result in turn, with lists flattened; what is no tensor is undefined.
// What `action` assigns to a tensor replaces it.
void for_each_result(Stack& results, c10::function_ref<void(at::Tensor&)> action);

// Takes a program's call from above autograd to below it. Most go LibTorch's way. `linear` stays
// whole, with `linear_backward` for its derivative, new_zeros and its like become factories, and
// an upsampled size stays symbolic.
void lower(const c10::OperatorHandle& op, Stack& stack);

}  // namespace stridefuzz::tracer
